"""Under a cap on memory, hostile input gives its answer or a refusal, and never an abort.

To be quick, the cap is 256 MiB and the bombs inflate to 16 MiB. TFMSG_FULL_SIZE=1 makes that 1 GiB,
and just under the 256 MiB that the default limits let through.
"""

import gzip
import os
import zlib

import pytest

import tfmsg

from ..records.framed import frames
from ..trace.spaces import delimited, event, line, space_of, varint
from .bombs import bomb, empty
from .children import linux_only, output_of
from .samples import made, tensor, wire, write_dump

pytestmark = linux_only
CAP_BYTES, BOMB_BYTES = (
    (1 << 30, 250 << 20) if os.getenv("TFMSG_FULL_SIZE") else (256 << 20, 16 << 20)
)


def capped(folder, data, expression, limit="RLIMIT_AS", cap_bytes=CAP_BYTES):
    """What the expression gives, or the name of tfmsg's error. The data is in the file `in`."""
    (folder / "in").write_bytes(data)
    script = f"""
import os
os.environ["OPENBLAS_NUM_THREADS"] = "1"
def trace():
    return tfmsg.open_trace("in", threads=2)
def first(table, column):
    return table.to_pylist()[0][column]
try:
    print({expression})
except tfmsg.Error as error:
    print(type(error).__name__)
"""
    return output_of(folder, script, **{limit: cap_bytes}).splitlines()[-1]


def test_the_import_leaves_room_under_a_cap(tmp_path):
    script = """
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
print(len(bytes(1 << 29)))
"""
    assert int(output_of(tmp_path, script)) == 1 << 29


def plane_of(**stats):
    """A plane with no lines, whose event 1 and stat 1 have names."""
    plane = space_of(line(event("a", **stats))).planes[0]
    plane.ClearField("lines")
    return 1, wire(plane)


PLANE, KEY = plane_of(hlo_op=""), (1, delimited(1, b"a"))
OP = delimited(4, b"\x08\x01" + delimited(4, b"\x08\x01\x2a\x01a"))
STEP = delimited(4, b"\x08\x01" + delimited(4, b"\x08\x01\x20\x01"))
COUNT = "first(trace().top(), 'count')"
# The item, the fields around its copies, and what counts them. True stands for any other answer.
MESSAGES = {
    "planes": (empty(1), [], "trace().num_events == 0"),
    "lines": (empty(3), [PLANE], "trace().num_events == 0"),
    "events": (empty(4), [PLANE, 3], COUNT),
    "events as a message": (
        *(empty(4), [PLANE, 3]),
        "len(tfmsg.XSpace.read('in').planes[0].lines[0].events)",
    ),
    "events in a report": (empty(4), [PLANE, 3], "trace().report('out') is None"),
    "events out of order": (b"\x22\x02\x10\x02\x22\x02\x10\x01", [PLANE, 3], f"{COUNT} // 2"),
    "stats of an event": (empty(4), [PLANE, 3, 4], "'first 20' in repr(trace().stats())"),
    "stats of a plane": (empty(6), [PLANE], "trace().num_events == 0"),
    "stats of metadata": (empty(5), [PLANE, 4, 2], "trace().num_events == 0"),
    "errors": (empty(2), [], "len(trace().errors)"),
    "ops": (OP, [PLANE, 3], "first(trace().ops(per_step=True), 'count')"),
    "steps": (STEP, [plane_of(step_num=1), 3], "first(trace().steps(), 'step') == 1"),
    "nodes": (empty(1), [(2, empty(1)), 2], "tfmsg.open_saved_model('in').op_counts['']"),
    "nodes shown": (empty(1), [], "command('show in --type GraphDef --field versions') < 2"),
    "numbers": (b"\1", [10], "len(tfmsg.TensorProto.read('in').int64_val)"),
    "unknown": (b"\x78\0", [], "sum(1 for _ in tfmsg.GraphDef.read('in').get_unknown_fields())"),
    "text": (b"node{}", [], "len(tfmsg.GraphDef.read('in', format='text').node)"),
    "records": (frames([b""]), [], "sum(1 for _ in tfmsg.read_records('in'))"),
}


@pytest.mark.parametrize("name", MESSAGES)
def test_millions_of_tiny_items(name, tmp_path):
    item, fields, expression = MESSAGES[name]
    data, count = bomb(item, *fields, size_bytes=BOMB_BYTES)
    assert capped(tmp_path, data, expression) in (str(count), "True", "LimitError")


def test_millions_of_json_objects(tmp_path):
    data, count = bomb(b"{},", before=b'{"node":[', after=b"{}]}", size_bytes=BOMB_BYTES)
    found = capped(tmp_path, data, "len(tfmsg.GraphDef.read('in', format='json').node)")
    assert found in (str(count + 1), "LimitError")


RECORDS = {
    "features": (empty(1), [1], "len(tfmsg.read_examples('in').to_pylist()) == 1"),
    "numbers": (b"\1", [1, KEY, 2, 3, 1], "tfmsg.read_examples('in').write('o.jsonl') is None"),
    "strings": (empty(1), [1, KEY, 2, 1], "tfmsg.read_examples('in').write('o.jsonl') is None"),
    "lists": (empty(1), [2, KEY, 2], "tfmsg.read_sequence_examples('in').write('o.csv') is None"),
    "summaries": (empty(1), [5], "tfmsg.read_scalars('in').to_pylist() == []"),
    "events": (empty(1), [5], "len(next(tfmsg.read_records('in', tfmsg.Event)).summary.value)"),
}


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_of_millions_of_tiny_items(name, tmp_path):
    item, fields, expression = RECORDS[name]
    data, count = bomb(item, *fields, size_bytes=BOMB_BYTES)
    with tfmsg.RecordWriter(tmp_path / "record.gz") as writer:
        writer.write(gzip.decompress(data))
    found = capped(tmp_path, (tmp_path / "record.gz").read_bytes(), expression)
    assert found in (str(count), "True", "LimitError")


@pytest.mark.parametrize("expression", ["tfmsg.XSpace.read('in')", "trace()"])
@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_zeros_that_would_fill_the_cap(expression, limit, tmp_path):
    """So many that the default limit, which grows with the compressed size, is above the cap."""
    data, _ = bomb(b"\0", size_bytes=8 * CAP_BYTES)
    assert capped(tmp_path, data, expression, limit) in ("LimitError", "DecodeError")


HUGE = varint(2**62)
CLAIMS = {
    "message": (b"\x0a" + HUGE + b"ab", "tfmsg.GraphDef.read('in')"),
    "packed": (b"\x2a" + varint(2**31 - 4) + b"ab", "tfmsg.TensorProto.read('in')"),
    "plane": (b"\x0a" + HUGE + b"\x12\x01a", "trace()"),
    "compressed": (zlib.compress(b"\x0a" + HUGE + b"\x12\x01a"), "trace()"),
    "name": (delimited(1, b"\x12" + HUGE + b"a"), "trace()"),
    "feature": (frames([delimited(1, b"\x0a" + HUGE)]), "tfmsg.read_examples('in').to_pylist()"),
    "delimited": (HUGE + b"ab", "tfmsg.GraphDef.parse_delimited_from(open('in', 'rb'))"),
    "gzip's own": (gzip.compress(b"\x0a\x00")[:-4] + b"\xff" * 4, "tfmsg.XSpace.read('in')"),
}


@pytest.mark.parametrize(("data", "expression"), CLAIMS.values(), ids=CLAIMS)
def test_a_huge_claimed_length(data, expression, tmp_path):
    assert capped(tmp_path, data, expression) in ("TruncatedError", "DecodeError", "ChecksumError")


@pytest.mark.parametrize("key", [2**62, 2**31, -(2**62)])
def test_a_huge_metadata_id(key, tmp_path):
    space = space_of()
    plane = space.planes[0]
    plane.event_metadata[key].name, plane.stat_metadata[key].name = "far", "hlo_op"
    stat = {"metadata_id": key, "ref_value": key % 2**64}
    plane.lines.add().events.add(metadata_id=key, duration_ps=1, stats=[stat])
    expression = (
        "first(trace().top(), 'name'), first(trace().stats(), 'stat'),"
        "first(trace().ops(), 'name'),"
        "trace().export('o.json'), trace().export('o.pftrace'),"
        "trace().export('o.pb'), trace().report('o.html')"
    )
    assert capped(tmp_path, wire(space), expression) == "far hlo_op hlo_op None None None None"


@pytest.mark.parametrize("shape", [[10**9], [2**62], [2**62, 2**62]], ids=str)
def test_a_huge_tensor_of_one_value(shape, tmp_path):
    huge = tensor("DT_FLOAT", *shape, float_val=[1])
    expression = "tfmsg.to_numpy(tfmsg.TensorProto.read('in'))"
    assert capped(tmp_path, wire(huge), expression, cap_bytes=1 << 30) == "LimitError"
    execution = {"tensor_debug_mode": "FULL_TENSOR", "tensor_protos": [huge]}
    write_dump(tmp_path, execution=frames([made("DebugEvent", execution=execution)]))
    expression = "[bad.op_type for bad in tfmsg.open_debug_dump('.').bad_tensors()]"
    assert capped(tmp_path, b"", expression, cap_bytes=1 << 30) in ("['Log']", "LimitError")
