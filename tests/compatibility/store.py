"""Writes the files in stored/, from inputs that Google's runtime builds.

Run `PYTHONPATH=tests python tests/compatibility/store.py` after adding a kind of file. It leaves
those that exist alone: they stand for what users have on their disks.
"""

import itertools
import json
from pathlib import Path

import tfmsg
from oracle import google_class
from records.framed import example, frames, scalar_event

STORED = Path(__file__).with_name("stored")

EXAMPLES = [
    example(label=[1], title=[b"caf\xc3\xa9"], weights=[0.5, -2.0]),
    example(label=[-(2**63)], title=[b"\x00\xff", b""]),
]
SCALARS = [scalar_event("loss", 1, 0.5), scalar_event("loss", 2, 0.25)]


def _by_id(*names):
    return {key: {"id": key, "name": name} for key, name in enumerate(names, 1)}


def trace_bytes():
    """Step 7, from 1,000 to 1,900 ps, which holds two runs of one op."""
    stats = [
        {"metadata_id": 2, "str_value": "dot"},
        {"metadata_id": 3, "str_value": "jit_f"},
        {"metadata_id": 4, "uint64_value": 2**63},
        {"metadata_id": 5, "double_value": 0.5},
        {"metadata_id": 6, "bytes_value": b"\x00\xff"},
    ]
    step = [{"metadata_id": 1, "int64_value": 7}]
    events = [
        {"metadata_id": 1, "offset_ps": 0, "duration_ps": 900, "stats": step},
        {"metadata_id": 2, "offset_ps": 100, "duration_ps": 200, "stats": stats},
        {"metadata_id": 2, "offset_ps": 400, "duration_ps": 300, "stats": stats[:3]},
    ]
    plane = {
        "name": "/host:CPU",
        "event_metadata": _by_id("train", "dot"),
        "stat_metadata": _by_id("step_num", "hlo_op", "hlo_module", "program_id", "load", "blob"),
        "lines": [{"id": 3, "name": "main", "timestamp_ns": 1, "events": events}],
    }
    space = google_class("tensorflow.profiler.XSpace")(hostnames=["a"], planes=[plane])
    return space.SerializeToString(deterministic=True)


def tables():
    trace = tfmsg.open_trace(trace_bytes())
    stats = ["step_num", "hlo_op", "program_id", "load", "blob"]
    return {
        "events": trace.events(stats=stats, nesting=True),
        "top": trace.top(),
        "ops": trace.ops(),
        "steps": trace.steps(),
        "scalars": tfmsg.read_scalars(frames(SCALARS)),
        "examples": tfmsg.read_examples(frames(EXAMPLES)),
    }


STREAMS = {"shuffled": {"seed": 7, "shard": (1, 2)}, "in_order": {}}


def stream(name):
    records = frames(example(id=[number]) for number in range(300))
    features = {"id": "int32", "pair": tfmsg.Fixed("float32", 2, default=0.5)}
    features["words"] = tfmsg.Padded("string", 3, value="-", truncate=True)
    return tfmsg.batches(records, features, batch_size=50, epochs=3, **STREAMS[name])


def write_state(path):
    """After seven batches, of which the last is the first of an epoch."""
    stopped = stream(path.name.removesuffix(".state.json"))
    list(itertools.islice(stopped, 7))
    path.write_text(json.dumps(stopped.state_dict()) + "\n")


def writers():
    """What writes each stored file, given a path."""
    space = tfmsg.XSpace.parse(trace_bytes())
    return {
        **{f"{name}.parquet": table.write for name, table in tables().items()},
        **dict.fromkeys(["trace.xplane.pb", "trace.pbtxt", "trace.json"], space.write),
        **{f"{name}.state.json": write_state for name in STREAMS},
        "examples.tfrecord": lambda path: tfmsg.write_examples(tables()["examples"], path),
    }


if __name__ == "__main__":
    STORED.mkdir(exist_ok=True)
    for name, write in writers().items():
        if not (STORED / name).exists():
            write(STORED / name)
