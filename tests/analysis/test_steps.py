"""Steps, and each rule that puts an op in one."""

import pytest

from ..trace.spaces import event, line, space_of
from .built import loop, op, picked, step, with_device

TWO_STEPS = step(1, 0, 100), step(2, 100, 100)


def placed(trace):
    """Each op's step, and the count of ops by method."""
    steps = dict(picked(trace.ops(per_step=True), "name", "step"))
    return steps, dict(picked(trace.placement(), "method", "count"))


def call(function, offset_ps, executes=True):
    """JAX records a call twice, one inside the other."""
    name = f"PjitFunction({function})"
    execute = event("CommonPjRtLoadedExecutable::Execute", offset_ps + 2, 4)
    return [event(name, offset_ps, 10), event(name, offset_ps + 1, 8), *[execute] * executes]


def test_device_steps_win_and_are_numbered_by_stat_then_name_then_group(opened):
    steps = [
        event("train 9", 0, 10, step_num=4, group_id=0),
        event("train 5", 10, 20, group_id=1),
        event("train", 30, 30, group_id=6),
    ]
    trace = opened(with_device("/device:TPU:0", {"Steps": steps}, line(*TWO_STEPS)))
    assert picked(trace.steps(), "plane", "step", "start_ps", "duration_ps") == [
        ("/device:TPU:0", 4, 0, 10),
        ("/device:TPU:0", 5, 10, 20),
        ("/device:TPU:0", 6, 30, 30),
    ]


def test_a_tpu_op_is_in_the_step_that_it_overlaps_most(opened):
    lines = {
        "Steps": [event("1", 0, 100), event("2", 100, 100)],
        "XLA Ops": [event("a", 10, 10), event("b", 95, 30), event("late", 300, 5)],
    }
    assert placed(opened(with_device("/device:TPU:0", lines))) == (
        {"a": 1, "b": 2, "late": None},
        {"device steps": 2, "unplaced": 1},
    )


def test_a_kernel_matches_the_group_of_a_device_step(opened):
    lines = {
        "Steps": [event("train 1", 0, 100, group_id=7), event("train 2", 100, 100, group_id=8)],
        "Stream #1": [event("a", 150, 10, group_id=7), event("lost", 170, 10, group_id=9)],
    }
    assert placed(opened(with_device("/device:GPU:0", lines))) == (
        {"a": 1, "lost": None},
        {"group_id": 1, "unplaced": 1},
    )


def test_a_kernel_follows_its_correlation_id_to_the_launch(opened):
    launches = [event("launch", 50, 5, correlation_id=3), event("launch", 110, 5, correlation_id=4)]
    kernels = [event("a", 150, 10, correlation_id=3), event("b", 900, 10, correlation_id=4)]
    space = with_device("/device:GPU:0", {"Stream #1": kernels}, line(*TWO_STEPS, *launches))
    assert placed(opened(space)) == ({"a": 1, "b": 2}, {"correlation_id": 2})


def test_an_op_nested_in_a_step_is_its_own_though_another_overlaps(opened):
    space = space_of(line(step(1, 0, 100), op("a", 50, 10)), line(step(2, 40, 30)))
    assert placed(opened(space)) == ({"a": 1}, {"nesting": 1})


def test_the_kth_run_belongs_to_the_kth_call_that_executed(opened):
    calls = [*call("<my_f>", 10, executes=False), *call("<my_f>", 30), *call("<my_f>", 130)]
    runs = [
        op(name, 150 + 100 * at, 10, module="jit__my_f", run_id=90 - at)
        for at, name in enumerate(["before_the_trace", "first", "second"])
    ]
    other = op("other", 500, 10, module="jit_g", run_id=5)
    space = space_of(line(*TWO_STEPS, *calls, *call("g", 60)), line(*runs, other))
    assert placed(opened(space)) == (
        {"before_the_trace": None, "first": 1, "second": 2, "other": 1},
        {"run_id": 3, "unplaced": 1},
    )


@pytest.mark.parametrize("link_type, number, method", [(2, 1, "links"), (15, 2, "time")])
def test_links_are_followed_except_those_of_the_thread_pool(opened, link_type, number, method):
    space = space_of(
        line(*TWO_STEPS, event("launch", 10, 5, _pt=3, _p=8)),
        line(event("relay", 110, 9, _ct=3, _c=8), event("send", 112, 2, _pt=link_type, _p=8)),
        line(event("task", 140, 30, _ct=link_type, _c=8), op("a", 150, 10)),
    )
    assert placed(opened(space)) == ({"a": number}, {method: 1})


def test_a_ring_of_links_ends(opened):
    space = space_of(
        line(*TWO_STEPS),
        line(event("x", 500, 50, _ct=1, _c=1, _pt=1, _p=2), op("a", 510, 5)),
        line(event("y", 500, 50, _ct=1, _c=2, _pt=1, _p=1)),
    )
    assert placed(opened(space)) == ({"a": None}, {"unplaced": 1})


def test_time_is_the_last_resort_and_the_shares_are_of_time(opened):
    trace = opened(space_of(line(*TWO_STEPS), line(op("a", 110, 30), op("late", 300, 10))))
    assert placed(trace)[0] == {"a": 2, "late": None}
    assert picked(trace.placement(), "method", "self_ps", "share") == [
        ("time", 30, 0.75),
        ("unplaced", 10, 0.25),
    ]


def test_an_op_is_not_put_in_a_step_of_another_host(opened):
    trace = opened(space_of(line(*TWO_STEPS), host="a"), space_of(line(op("x", 5, 5)), host="b"))
    assert placed(trace) == ({"x": None}, {"unplaced": 1})


def test_the_step_filter_is_the_steps_window(opened):
    trace = opened(loop({"a": 10, "b": 5}, steps=3))
    assert picked(trace.events(step=1), "name", "start_ps") == [("train", 15), ("a", 15), ("b", 25)]
    assert picked(trace.steps(step=1), "step") == [(1,)]
