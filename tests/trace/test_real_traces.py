"""Real traces give the tables that a plain loop over Google's runtime gives."""

import pytest

import recordings
import tfmsg
from oracle import corpus

from .reference import Reference
from .spaces import SAMPLE, column


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(SAMPLE, id="sample"),
        "jax_trace",
        "tensorflow_trace",
        *corpus("xplane/*.xplane.pb"),
    ],
)
def expected(request):
    """A trace's path, and the reference's answer to each query on it."""
    is_fixture = isinstance(request.param, str)
    path = request.getfixturevalue(request.param) if is_fixture else request.param
    reference = Reference((path.name.removesuffix(".xplane.pb"), path.read_bytes()))
    return path, reference, [(*query, answer(reference, *query)) for query in queries(reference)]


def answer(trace, method, options):
    return getattr(trace, method)(**options)


def queries(reference):
    events = reference.events()
    starts = sorted(event["start_ps"] for event in events)
    every_stat = reference.stats()
    middle = events[every_stat[len(every_stat) // 2]["event_id"]]
    window = {"start_ps": starts[len(starts) // 3], "end_ps": starts[len(starts) // 2]}
    place = {"plane": middle["plane"], "line": middle["line"], "name": middle["name"][:2] + "*"}
    stats = reference.stat_names()
    return [
        ("planes", {}),
        ("lines", {}),
        ("events", {"stats": stats, "nesting": True}),
        ("events", {"nesting": True, **window}),
        ("stats", {}),
        ("stats", place),
        ("top", {}),
        ("top", {"limit": 7, "sort": "count", **window}),
        ("top", {"sort": "total_ps", "group_by": ["plane", "line", stats[-1]]}),
        ("top", {"sort": "max_ps", "group_by": ["long_name", "depth"], **place}),
    ]


@pytest.mark.parametrize("threads", [1, 4])
def test_every_table_equals_the_reference(expected, threads, chunk_bytes):
    path, reference, answers = expected
    trace = tfmsg.open_trace(path, threads=threads)
    assert (trace.hosts, trace.start_time_ns) == (reference.hosts, reference.start_time_ns)
    assert trace.num_events == sum(plane["num_events"] for plane in reference.planes())
    for method, options, rows in answers:
        found = answer(trace, method, options).to_pylist()
        assert rows, (method, options)
        for found_row, row in zip(found, rows, strict=True):
            assert found_row == row, (method, options)


@pytest.mark.parametrize("recording", ["jax_trace", "tensorflow_trace"])
def test_a_log_directory_shows_the_steps_that_were_recorded(recording, request):
    trace = tfmsg.open_trace(request.getfixturevalue(recording).parents[3])
    steps = trace.events(name="train*", stats=["step_num"])
    assert column(steps, "step_num") == list(range(recordings.STEPS))
