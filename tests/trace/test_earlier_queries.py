"""Rows and warnings are the same whether a query reads some planes or finds them all read."""

import warnings

import pytest

import tfmsg
from tfmsg._traces import trace as trace_module

from .reference import GoogleSpace
from .spaces import add_plane, column, event, in_chunks, line


@pytest.fixture(autouse=True)
def read_on_need(monkeypatch):
    """A trace that fits in one chunk would be read whole when it is opened."""
    monkeypatch.setattr(trace_module, "index", in_chunks(16))


def outcome(trace, method, arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        rows = getattr(trace, method)(**arguments).to_pylist()
    return rows, [str(warning.message) for warning in caught]


def tpu_lines(module):
    ops = line(event("fusion", 0, 5, program_id=7, alpha=1, zulu=2), name="XLA Ops")
    return ops, line(event(module, 0, 9), name="XLA Modules")


def devices():
    space = GoogleSpace(hostnames=["a"])
    add_plane(space, "/host:CPU", line(event("launch", 0, 5, zulu=1, alpha=2)))
    add_plane(space, "/device:TPU:0", *tpu_lines("jit_f(7)"))
    add_plane(space, "/device:TPU:1", *tpu_lines("jit_g(8)"))
    add_plane(space, "/device:TPU:2", line(event("1", 0, 9), name="Steps"))
    kernel = event("gemm", 0, 5, kernel_details="regs:1")
    add_plane(space, "/device:GPU:0", line(kernel, name="Stream #1"))
    return space.SerializeToString()


@pytest.mark.parametrize("method", ["top", "ops", "scopes", "source_lines", "kernels", "roofline"])
@pytest.mark.parametrize(
    "filters",
    [
        {},
        {"plane": "/device:TPU:1"},
        {"plane": "/device:TPU:2"},
        {"plane": "/host:CPU"},
        {"plane": "none"},
        {"line": "Steps"},
        {"line": "thread"},
        {"line": "none"},
        {"name": "launch"},
        {"name": "none"},
    ],
    ids=str,
)
def test_a_query_that_read_all_planes_changes_nothing(method, filters):
    fresh, used = tfmsg.open_trace(devices()), tfmsg.open_trace(devices())
    assert used.num_events == 7
    assert outcome(fresh, method, filters) == outcome(used, method, filters)


def test_another_tpu_can_name_the_program():
    assert column(tfmsg.open_trace(devices()).ops(plane="/device:TPU:1"), "module") == ["jit_f"]


@pytest.mark.parametrize("is_read", [False, True])
def test_the_stats_that_a_warning_lists_are_sorted(is_read):
    trace = tfmsg.open_trace(devices())
    if is_read:
        trace.lines()
    with pytest.warns(UserWarning, match='are "alpha", "program_id", "zulu"'):
        trace.top(plane="/device:TPU:0", group_by="nothing")
