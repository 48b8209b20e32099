"""Damaged payloads under good checksums, so that the parsers meet them, and damaged files."""

import pytest
from google.protobuf.message import DecodeError as GoogleDecodeError

import tfmsg

from ..records.framed import Event, frames, rows_of
from .damage import REFUSED, attempt, damaged, survives
from .samples import DUMP, EVENT, EXAMPLE, LOG, SEQUENCE, wire, write_dump

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::tfmsg.DataLossWarning")
READERS = pytest.mark.parametrize(
    ("sample", "read", "features"),
    [
        (EXAMPLE, tfmsg.read_examples, {"i": "int64[]", "b": "string[]", "one": "int64"}),
        (SEQUENCE, tfmsg.read_sequence_examples, {"c": "int64[]", "f": "float32[][]"}),
    ],
    ids=["examples", "sequences"],
)


@READERS
def test_examples_are_what_googles_runtime_reads(sample, read, features):
    def check(data):
        rows = read(frames([data])).to_pylist()
        theirs = attempt(type(sample).FromString, data, refusal=GoogleDecodeError)
        # `rows_of` has no second column for a name that a context and a feature list share.
        if theirs is not REFUSED and not any(name.startswith("feature_list_") for name in rows[0]):
            # Arrow's C interface has no room for a NUL in a column's name.
            named = {name.replace("\0", "\\0"): one for name, one in rows_of([theirs])[0].items()}
            assert repr(rows) == repr([named])  # As text, so that NaN equals NaN.

    survives(damaged(wire(sample), 2000), check)


@READERS
def test_a_skipped_example_leaves_nothing_in_its_neighbours(sample, read, features):
    [good] = read(frames([sample]), features).to_pylist()

    def check(data):
        file = frames([sample, data, sample])
        table = read(file, features, on_error="skip")
        table.to_arrow().validate(full=True)
        rows = table.to_pylist()
        assert (rows[0], rows[-1], len(rows)) == (good, good, 3 - len(table.losses))
        assert repr(read(file, features).to_pylist()) == repr(rows)

    survives(damaged(wire(sample), 500), check)


def test_scalars_are_what_googles_runtime_reads():
    def check(data):
        rows = tfmsg.read_scalars(frames([data])).to_pylist()
        if (theirs := attempt(Event.FromString, data, refusal=GoogleDecodeError)) is REFUSED:
            return
        points = [repr((row["tag"], row["value"])) for row in rows]
        for value in theirs.summary.value:
            if value.HasField("simple_value"):
                assert repr((value.tag or value.node_name, value.simple_value)) in points
        assert len(rows) <= len(theirs.summary.value)
        for row in rows:
            assert repr((row["step"], row["wall_time"])) == repr((theirs.step, theirs.wall_time))

    survives(damaged(wire(EVENT), 2000), check)


def test_a_damaged_log_gives_no_point_that_was_not_written():
    written = [("a", 300, 0.5), ("b", 300, 2.0), ("b", 300, 3.0), ("a", 2, 0.25)]

    def points(data, on_error):
        rows = tfmsg.read_scalars(data, on_error=on_error).to_pylist()
        return [(row["tag"], row["step"], row["value"]) for row in rows]

    def check(data):
        assert set(points(data, "skip")) <= set(written)
        found = points(data, "raise")
        assert found == written[: len(found)]

    assert points(LOG, "raise") == written
    survives(damaged(LOG, 1000), check)


@pytest.mark.parametrize("part", DUMP)
def test_debug_dumps(part, tmp_path):
    def check(data):
        (tmp_path / f"tfdbg_events.1.h.{part}").write_bytes(data)
        dump = tfmsg.open_debug_dump(tmp_path)
        repr(dump), dump.source_files, dump.tensor_debug_modes
        return [(bad.op_type, bad.nan_count, bad.stack.format()) for bad in dump.bad_tensors()]

    write_dump(tmp_path)
    whole = frames([DUMP[part]])
    assert [bad[:2] for bad in check(whole)] == [("Log", 2), ("Sqrt", 1)]
    payloads = [frames([data]) for data in damaged(DUMP[part], 150)]
    survives([*damaged(whole, 20), *payloads], check)
