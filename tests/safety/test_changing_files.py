"""A file that changes while it is being read gives an error, and never a mix of two versions."""

import os

import pyarrow
import pytest

import tfmsg

from ..analysis.built import loop
from ..records.framed import example, frames, scalar_event


def change_in_place(path, data):
    """With a later time, which a coarse clock might not give so soon after the first write."""
    before_ns = path.stat().st_mtime_ns
    with open(path, "r+b") as file:
        file.write(data)
        file.truncate()
    os.utime(path, ns=(before_ns + 10**10,) * 2)


BEFORE, AFTER = (loop({"a": time_ps}, steps=3).SerializeToString() for time_ps in (10, 11))
QUERIES = {
    "events": lambda trace, _: trace.events().to_arrow(),
    "stats": lambda trace, _: trace.stats().to_pylist(),
    "ops": lambda trace, _: trace.ops().to_pylist(),
    "steps": lambda trace, _: trace.steps().to_pylist(),
    "json": lambda trace, folder: trace.export(folder / "out.json"),
    "pftrace": lambda trace, folder: trace.export(folder / "out.pftrace"),
    "xplane": lambda trace, folder: trace.export(folder / "out.xplane.pb"),
    "report": lambda trace, folder: trace.report(folder / "out.html"),
}


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
@pytest.mark.parametrize("data", [b"", BEFORE * 2, AFTER], ids=["shrinks", "grows", "rewritten"])
def test_a_trace(tmp_path, query, data):
    path = tmp_path / "live.xplane.pb"
    path.write_bytes(BEFORE)
    trace = tfmsg.open_trace(path)
    change_in_place(path, data)
    with pytest.raises(tfmsg.Error, match="live.xplane.pb.*changed"):
        query(trace, tmp_path)
    assert os.listdir(tmp_path) == [path.name]


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_one_host_among_several(tmp_path, query):
    paths = [tmp_path / f"h{index}.xplane.pb" for index in range(3)]
    for path in paths:
        path.write_bytes(BEFORE)
    trace = tfmsg.open_trace(paths)
    change_in_place(paths[1], AFTER)
    with pytest.raises(tfmsg.Error, match="h1.xplane.pb.*changed"):
        query(trace, tmp_path)


# More than a reader takes in before it gives its first record.
COPIES = 40_000
OLD, NEW = (frames([example(a=[letter * 1000])]) for letter in (b"o", b"n"))
CHANGES = {
    "shrinks": lambda: OLD * (COPIES - 1),
    "grows": lambda: OLD * (COPIES + 1),
    "rewritten": lambda: NEW * COPIES,
}


def batches(table):
    return iter(pyarrow.RecordBatchReader.from_stream(table))


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("on_error", ["raise", "skip"])
@pytest.mark.parametrize("reader", ["records", "examples"])
def test_a_record_file(tmp_path, change, on_error, reader):
    path = tmp_path / "live.tfrecord"
    path.write_bytes(OLD * COPIES)
    if reader == "records":
        items, error = tfmsg.read_records(path, on_error=on_error), tfmsg.Error
    else:
        table = tfmsg.read_examples(path, {"a": "binary"}, batch_size=100, on_error=on_error)
        items, error = batches(table), Exception  # pyarrow raises its own, with our text.
    next(items)
    change_in_place(path, change())
    with pytest.raises(error, match="live.tfrecord.*(changed|checksum)"):
        list(items)
    path.unlink()


def test_a_log_may_grow_while_it_is_read(tmp_path):
    path, point = tmp_path / "events.out.tfevents.1", frames([scalar_event("a" * 200, 1, 0.5)])
    path.write_bytes(point * 100_000)
    items = batches(tfmsg.read_scalars(path))
    count = next(items).num_rows
    assert count < 100_000
    with open(path, "ab") as file:
        file.write(point + point[:9])
    assert count + sum(batch.num_rows for batch in items) in (100_000, 100_001)
    path.unlink()
