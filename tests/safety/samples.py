"""A small file of each kind, built by Google's runtime."""

import struct

from oracle import google_class

from ..analysis.built import op, step
from ..records.framed import Event, SequenceExample, example, feature, frames, scalar_event
from ..trace.spaces import EPOCH_NS, add_plane, add_stat, aggregated, event, line, space_of


def made(name, **fields):
    return google_class(f"tensorflow.{name}")(**fields)


def wire(message):
    return message.SerializeToString(deterministic=True)


def tensor(dtype, *shape, **values):
    dims = [{"size": size} for size in shape]
    return made("TensorProto", dtype=dtype, tensor_shape={"dim": dims}, **values)


def _host_trace():
    launches = line(
        step(1, 0, 100),
        event("PjitFunction(f)", 5, 50),
        event("PjRtCpuLoadedExecutable::Execute", 10, 20, _pt=1, _p=7),
        aggregated("sum", 3, 9),
    )
    work = line(
        event("run", 20, 200, _ct=1, _c=7),
        op("dot", 30, 60, run_id=4, _pt=15, _p=8),
        event("end: dot", 120, 1, _ct=15, _c=8, x=0.5),
        timestamp_ns=EPOCH_NS,
    )
    space = space_of(launches, work, host="h", start_time_ns=EPOCH_NS)
    plane = add_plane(space, "/host:metadata")
    module = {"name": "jit_f", "computations": [{"instructions": [{"name": "dot", "opcode": "d"}]}]}
    program = plane.event_metadata[1]
    program.id, program.name = 1, "jit_f(1)"
    add_stat(
        plane, program.stats, "Hlo Proto", wire(google_class("xla.HloProto")(hlo_module=module))
    )
    return space


def _device_trace(name, title, *events):
    space = space_of(line(step(1, 0, 100), event("launch", 1, 2, correlation_id=3)))
    steps = line(event("1", 0, 100, group_id=1), name="Steps")
    plane = add_plane(space, name, steps, line(*events, name=title))
    add_stat(plane, plane.event_metadata[2].stats, "flops", 6)
    plane.lines[1].events[0].stats.add(metadata_id=1, ref_value=2)
    return space


TRACES = {
    "host": _host_trace(),
    "tpu": _device_trace(
        "/device:TPU:0",
        "XLA Ops",
        event("while", 5, 50, device_offset_ps=6, device_duration_ps=40),
        event("dot", 10, 9, program_id=1, bytes_accessed=8),
    ),
    "gpu": _device_trace(
        "/device:GPU:0",
        "Stream #1",
        op("dot", 5, 50, correlation_id=3),
        event("k", 9, 2, group_id=1),
    ),
}

_ASSET = made("AssetFileDef", filename="v.txt", tensor_info={"name": "a:0"})
GRAPH = made(
    "GraphDef",
    node=[
        {
            "name": "é\n",
            "op": "Const",
            "attr": {"v": {"tensor": tensor(1, 2, float_val=[1.5, -2])}},
        },
        {"op": "Add", "input": ["a"], "attr": {"l": {"list": {"i": [-1, 300], "s": [b"\xff\0"]}}}},
        {"op": "f", "attr": {"b": {"b": True}}},
    ],
    library={"function": [{"signature": {"name": "f"}, "node_def": [{"op": "Add"}]}]},
    versions={"producer": 27},
)
MODEL = made(
    "SavedModel",
    saved_model_schema_version=1,
    meta_graphs=[
        {
            "meta_info_def": {"tags": ["serve"]},
            "graph_def": GRAPH,
            "signature_def": {"s": {"inputs": {"x": {"name": "x:0", "dtype": "DT_FLOAT"}}}},
        }
    ],
)
MODEL.meta_graphs[0].collection_def["saved_model_assets"].any_list.value.add().Pack(_ASSET)

EXAMPLE = example(i=[1, -2, 300], f=[0.5, 2.0], b=[b"ab", b""], one=[7], none=None)
SEQUENCE = SequenceExample(
    context={"feature": {"c": feature([1, 2])}},
    feature_lists={
        "feature_list": {
            "f": {"feature": [feature([0.5]), feature([1.0, 2.0])]},
            "b": {"feature": [feature([b"ab"])]},
        }
    },
)
_DECLARED = {"plugin_data": {"plugin_name": "scalars"}}
EVENT = Event(
    wall_time=1.5,
    step=300,
    summary={
        "value": [
            {"tag": "a", "simple_value": 0.5},
            {"tag": "b", "metadata": _DECLARED, "tensor": tensor(1, float_val=[2.0])},
            {"tag": "b", "tensor": tensor(2, tensor_content=struct.pack("<d", 3))},
        ]
    },
)
LOG = frames([Event(file_version="brain.Event:2"), EVENT, scalar_event("a", 2, 0.25)])

_PLACE = {"stack_frame_ids": ["s"]}
_HEALTH = tensor(2, 11, tensor_content=struct.pack("<11d", 0, 0, 1, 1, 4, 1, 0, 2, 0, 0, 1))
_FULL = tensor(1, 2, float_val=[float("nan"), 1])
_DUMP_EVENTS = {
    "metadata": {"debug_metadata": {"tfdbg_run_id": "r", "file_version": "debug.Event:1"}},
    "source_files": {"source_file": {"file_path": "t.py", "lines": ["log(x)"]}},
    "stack_frames": {"stack_frame_with_id": {"id": "s", "file_line_col": {"line": 1, "func": "f"}}},
    "graphs": {
        "graph_op_creation": {
            "op_type": "Log",
            "op_name": "l",
            "graph_id": "g",
            "code_location": _PLACE,
        }
    },
    "execution": {
        "execution": {
            "op_type": "Sqrt",
            "tensor_debug_mode": "FULL_TENSOR",
            "tensor_protos": [_FULL],
            "code_location": _PLACE,
        }
    },
    "graph_execution_traces": {
        "graph_execution_trace": {
            "tfdbg_context_id": "g",
            "op_name": "l",
            "tensor_debug_mode": "FULL_HEALTH",
            "tensor_proto": _HEALTH,
        }
    },
}
# The one record of each of a debug dump's files.
DUMP = {part: wire(made("DebugEvent", wall_time=1, **one)) for part, one in _DUMP_EVENTS.items()}


def write_dump(folder, **files):
    """The sample dump, with these files' bytes in place of its own."""
    for part, record in DUMP.items():
        (folder / f"tfdbg_events.1.h.{part}").write_bytes(files.get(part, frames([record])))
    return folder
