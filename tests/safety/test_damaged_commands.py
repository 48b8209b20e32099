"""On a damaged file a command succeeds, or exits with 1 and says why."""

import functools
import gzip

import pytest
from google.protobuf import json_format, text_format

import tfmsg._cli

from ..records.framed import frames
from .damage import changes, naming
from .samples import DUMP, EVENT, EXAMPLE, GRAPH, MODEL, TRACES, wire, write_dump


@pytest.fixture(autouse=True)
def one_parser(monkeypatch):
    """Building the parser would take most of the time."""
    monkeypatch.setattr(tfmsg._cli, "build_parser", functools.cache(tfmsg._cli.build_parser))


def alone(data):
    return data


def framed(data):
    return frames([data])


ANY = ["show {}", "show {} --format json", "check {}"]
TRACE = ["summary {}", "ops {} --per-step", "steps {}", "diff {} {}", "top {} --salvage"]
FILES = {
    "h.xplane.pb": (wire(TRACES["host"]), alone, ANY + TRACE),
    "saved_model.pb": (wire(MODEL), alone, [*ANY, "model {}", "model {} --format json"]),
    "graph.pb.gz": (gzip.compress(wire(GRAPH), mtime=0), alone, ANY),
    "graph.pbtxt": (text_format.MessageToString(GRAPH).encode(), alone, ANY),
    "graph.json": (json_format.MessageToJson(GRAPH, indent=None).encode(), alone, ANY),
    "frames": (frames([wire(EXAMPLE)] * 2), alone, ANY),
    "examples": (wire(EXAMPLE), framed, [*ANY, "convert {} {}.csv"]),
    "events.out.tfevents.1": (wire(EVENT), framed, [*ANY, "scalars {}"]),
    "tfdbg_events.1.h.execution": (DUMP["execution"], framed, [*ANY, "debug ."]),
}


@pytest.mark.parametrize("name", FILES)
def test_a_command_succeeds_or_says_why_not(name, command, tmp_path, monkeypatch):
    monkeypatch.chdir(write_dump(tmp_path))
    sample, wrap, commands = FILES[name]
    prefixes = [sample[:size] for size in range(0, len(sample), 13)]
    failures = set()
    for data in map(wrap, [sample, *prefixes, *changes(sample, 40)]):
        (tmp_path / name).write_bytes(data)
        for words in commands:
            with naming((words, data)):
                status, output, errors = command(*words.replace("{}", name).split())
                assert status in ((0, 1, 3) if words == "debug ." else (0, 1))
                assert status != 1 or (output if words == "check {}" else errors)
                failures.add(status == 1)
    assert failures == {False, True}
