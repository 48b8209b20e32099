"""Every reader keeps to the caller's limits, and the deepest nesting fits a thread's stack."""

import gzip
import io

import pytest

import tfmsg

from ..records.framed import frames
from ..trace.spaces import delimited, varint
from .children import linux_only, output_of
from .samples import DUMP, EXAMPLE, LOG, MODEL, SEQUENCE, TRACES, made, wire, write_dump

DUMP_FILE = "tfdbg_events.1.h.execution"
READERS = {
    "message": (wire(MODEL), tfmsg.SavedModel.read),
    "model": (wire(MODEL), tfmsg.open_saved_model),
    "trace": (wire(TRACES["host"]), tfmsg.open_trace),
    "records": (LOG, lambda path, **options: list(tfmsg.read_records(path, **options))),
    "scalars": (LOG, lambda path, **options: tfmsg.read_scalars(path, **options).to_pylist()),
    "examples": (
        frames([EXAMPLE]),
        lambda path, **options: tfmsg.read_examples(path, **options).to_pylist(),
    ),
    "sequences": (
        frames([SEQUENCE]),
        lambda path, **options: tfmsg.read_sequence_examples(path, **options).to_pylist(),
    ),
    "dump": (
        frames([DUMP["execution"]]),
        lambda path, **options: tfmsg.open_debug_dump(path.parent, **options).bad_tensors(),
    ),
}


@pytest.mark.parametrize(("data", "read"), READERS.values(), ids=READERS)
def test_the_limit_on_inflating_is_the_callers(data, read, tmp_path):
    path = write_dump(tmp_path, execution=gzip.compress(data)) / DUMP_FILE
    assert read(path, limits=tfmsg.Limits(max_decompressed_bytes=len(data)))
    with pytest.raises(tfmsg.LimitError, match="max_decompressed_bytes"):
        read(path, limits=tfmsg.Limits(max_decompressed_bytes=len(data) - 1))


def test_the_limit_on_inflating_can_be_raised_past_the_default():
    content = bytes(1 << 20)
    data = gzip.compress(b"\x22" + varint(257 << 20)) + gzip.compress(content) * 257
    with pytest.raises(tfmsg.LimitError):
        tfmsg.TensorProto.read(data)
    tensor = tfmsg.TensorProto.read(data, limits=tfmsg.Limits(max_decompressed_bytes=258 << 20))
    assert len(tensor.tensor_content) == 257 << 20


@linux_only
def test_a_dumps_tensors_fill_no_more_than_the_callers_limit(tmp_path):
    large = {"dtype": "DT_FLOAT", "tensor_shape": {"dim": [{"size": 10**7}]}, "float_val": [1]}
    execution = {"tensor_debug_mode": "FULL_TENSOR", "tensor_protos": [large]}
    write_dump(tmp_path, execution=frames([made("DebugEvent", execution=execution)]))
    script = """
import numpy, tracemalloc
dump = tfmsg.open_debug_dump(".", limits=tfmsg.Limits(max_decompressed_bytes=10**5))
tfmsg.from_numpy(1), tracemalloc.start()
try:
    dump.bad_tensors()
except tfmsg.LimitError:
    pass
print(tracemalloc.get_traced_memory()[1])
"""
    assert int(output_of(tmp_path, script)) < 10**7


def groups(depth):
    return b"\x9b\x06" * depth + b"\x9c\x06" * depth


def model_with(depth):
    return delimited(2, delimited(1, groups(depth)))


NESTED = {
    "stream": lambda n, _, **options: tfmsg.SavedModel.parse_delimited_from(
        io.BytesIO(varint(len(model_with(n))) + model_with(n)), **options
    ),
    "model": lambda n, path, **options: (
        path.write_bytes(model_with(n)) and tfmsg.open_saved_model(path, **options)
    ),
    "records": lambda n, _, **options: list(
        tfmsg.read_records(frames([groups(n)]), tfmsg.Event, **options)
    ),
    "scalars": lambda n, _, **options: tfmsg.read_scalars(
        LOG + frames([delimited(5, groups(n))]), **options
    ).to_pylist(),
    "trace": lambda n, _, **options: (
        tfmsg.open_trace(delimited(1, delimited(3, delimited(4, groups(n)))), **options)
        .top()
        .to_pylist()
    ),
}


@pytest.mark.parametrize("read", NESTED.values(), ids=NESTED)
def test_the_limit_on_depth_is_the_callers(read, tmp_path):
    raised = tfmsg.Limits(max_depth=1000)
    assert read(900, tmp_path / "in", limits=raised)
    for depth, limits in [(900, None), (100_000, raised)]:
        with pytest.raises(tfmsg.LimitError):
            read(depth, tmp_path / "in", limits=limits)


ON_A_THREAD = """
import copy, pickle, threading
from tfmsg import Any, AttrValue, FullTypeDef
limits = tfmsg.Limits(max_depth=1000)
URL = "type.googleapis.com/google.protobuf.Any"
TEXTS = {
    "lists": (FullTypeDef, "args {", "}", 1000),
    "maps": (AttrValue, "func { attr { key: 'k' value {", "}}}", 333),
    "any": (Any, f"[{URL}] {{", "}", 999),
}

def work():
    cls, start, end, depth = TEXTS[NAME]
    message = cls.from_text(start * depth + end * depth, limits=limits)
    same = cls.parse(message.to_bytes(), limits=limits)
    assert message == same == copy.deepcopy(message) == pickle.loads(pickle.dumps(message))
    assert hash(message) == hash(same) and repr(message) and message.to_dict()
    assert cls.from_text(message.to_text(), limits=limits) == message
    if cls is Any:
        text = f'{{"@type":"{URL}","value":' * depth + "{}" + "}" * depth
    else:
        text = message.to_json()
    assert cls.from_json(text, limits=limits) == message
    try:
        cls.from_text(start * 10**5 + end * 10**5, limits=limits)
    except tfmsg.LimitError:
        print("done")

threading.stack_size(STACK_BYTES)
thread = threading.Thread(target=work)
thread.start()
thread.join()
"""


@linux_only
@pytest.mark.parametrize("name", ["lists", "maps", "any"])
@pytest.mark.parametrize("stack_bytes", [0, 1 << 20], ids=["usual", "small"])
def test_a_thread_has_room_for_1000_levels(name, stack_bytes, tmp_path):
    """Threads get 1 MiB or less from some systems and embedding programs."""
    settings = f"NAME, STACK_BYTES = {name!r}, {stack_bytes}"
    assert output_of(tmp_path, settings, ON_A_THREAD, RLIMIT_AS=1 << 30) == "done\n"
