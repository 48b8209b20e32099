"""Every query and export of a damaged trace gives a result or one of tfmsg's errors."""

import gzip
import json

import pytest
from google.protobuf.message import DecodeError as GoogleDecodeError

import tfmsg

from ..trace.reference import GoogleSpace, Reference
from ..trace.spaces import column
from .damage import REFUSED, attempt, changes, damaged, survives
from .samples import TRACES, wire

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::tfmsg.DataLossWarning")
each_trace = pytest.mark.parametrize("sample", [*map(wire, TRACES.values())], ids=list(TRACES))


def reference_of(data):
    return attempt(Reference, ("unknown", data), refusal=GoogleDecodeError)


@each_trace
def test_queries_give_what_googles_runtime_reads(sample):
    def check(data):
        trace = tfmsg.open_trace(data, threads=1)
        if (reference := reference_of(data)) is REFUSED:
            return
        for query in ("planes", "lines", "events", "stats", "top"):
            # As text, so that NaN equals NaN.
            assert repr(getattr(trace, query)().to_pylist()) == repr(getattr(reference, query)())

    survives(damaged(sample, 600), check)


def analyse(trace, whole):
    for query in (
        lambda: trace.events(nesting=True, stats=["hlo_op", "x", "group_id"]),
        lambda: trace.top(group_by=["line", "program_id"], start_ps=5, end_ps=50),
        trace.stats,
        trace.ops,
        lambda: trace.ops(per_step=True),
        trace.steps,
        trace.placement,
        lambda: trace.diff(whole),
    ):
        attempt(lambda query=query: query().to_pylist())
    attempt(trace.hlo_modules)
    if (steps := attempt(lambda: column(trace.steps(), "step"))) not in (REFUSED, []):
        attempt(lambda: whole.diff(trace, per_step=True).to_pylist())
        attempt(lambda: trace.events(step=steps[0]).to_pylist())


@each_trace
@pytest.mark.parametrize("salvage", [False, True])
def test_analyses(sample, salvage):
    whole = tfmsg.open_trace(sample)
    survives(
        damaged(sample, 600),
        lambda data: analyse(tfmsg.open_trace(data, salvage=salvage, threads=1), whole),
    )


@pytest.mark.parametrize("salvage", [False, True])
def test_compressed(salvage):
    sample = wire(TRACES["host"])
    whole, expected = tfmsg.open_trace(sample), reference_of(sample).events()

    def check(data):
        trace = tfmsg.open_trace(data, salvage=salvage, threads=1)
        analyse(trace, whole)
        assert trace.losses or trace.events().to_pylist() == expected

    survives(damaged(gzip.compress(sample, mtime=0), 200), check)


@each_trace
@pytest.mark.parametrize("salvage", [False, True])
def test_exports_and_reports(sample, salvage, tmp_path):
    def check(data):
        trace = tfmsg.open_trace([data, sample], salvage=salvage, threads=1)
        attempt(trace.report, tmp_path / "out.html")
        for name in ("out.csv", "out.parquet"):
            attempt(trace.export, tmp_path / name, nesting=True)
        if attempt(trace.export, tmp_path / "out.json") is not REFUSED:
            assert json.loads((tmp_path / "out.json").read_bytes())["traceEvents"]
        if attempt(trace.export, tmp_path / "out.jsonl") is not REFUSED:
            rows = map(json.loads, (tmp_path / "out.jsonl").read_bytes().splitlines())
            assert list(rows) == trace.events().to_pylist()
        trace.export(tmp_path / "out.xplane.pb")
        if reference_of(data) is not REFUSED:
            planes = GoogleSpace.FromString((tmp_path / "out.xplane.pb").read_bytes()).planes
            count = sum(len(line.events) for plane in planes for line in plane.lines)
            assert count == len(reference_of(data).events() + reference_of(sample).events())

    prefixes = [sample[:size] for size in range(0, len(sample), 19)]
    survives([*prefixes, *changes(sample, 40)], check)
