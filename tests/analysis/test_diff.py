"""Comparing two traces, in Python and as a gate."""

import json

import pytest

from ..trace.spaces import event, line, space_of
from .built import hlo_of, instruction, loop, op, picked, saved, step, with_device, with_hlo

COLUMNS = ("name", "before_ps", "after_ps", "change_ps", "ratio")


def test_ops_match_by_module_and_name_and_the_largest_change_is_first(opened):
    before = opened(loop({"same": 5, "slower": 10, "faster": 80, "vanished": 20}, program_id=1))
    after = opened(loop({"same": 5, "slower": 40, "faster": 20, "new": 7}, program_id=2))
    assert picked(before.diff(after), *COLUMNS) == [
        ("faster", 80, 20, -60, 0.25),
        ("slower", 10, 40, 30, 4.0),
        ("vanished", 20, None, -20, None),
        ("new", None, 7, 7, None),
        ("same", 5, 5, 0, 1.0),
    ]


def test_one_name_in_two_modules_is_two_ops(opened):
    table = opened(loop({"dot": 9}, module="jit_f")).diff(opened(loop({"dot": 4}, module="jit_g")))
    assert picked(table, "module", "change_ps") == [("jit_f", -9), ("jit_g", 4)]


def test_per_step_spreads_the_ops_of_no_step_over_the_steps(opened):
    before = opened(
        space_of(line(step(0, 0, 25), step(1, 25, 25), op("dot", 0, 10), op("dot", 60, 50)))
    )
    table = before.diff(opened(loop({"dot": 15}, steps=4)), per_step=True)
    assert picked(table, *COLUMNS) == [("dot", 30, 15, -15, 0.5)]


def test_per_step_needs_steps_on_both_sides(opened):
    with pytest.raises(ValueError, match="after has no steps"):
        opened(loop({"dot": 1}, steps=2)).diff(opened(loop({"dot": 1})), per_step=True)


@pytest.fixture
def pair(tmp_path):
    """Op time per step grows by a quarter, while the total falls."""
    before = saved(loop({"dot": 600, "old": 200}, steps=4), tmp_path / "before.xplane.pb")
    return before, saved(loop({"dot": 900, "fresh": 100}, steps=2), tmp_path / "after.xplane.pb")


@pytest.mark.parametrize(
    "options, expected",
    [
        ("24.9", 3),
        ("25", 0),
        ("0 --no-per-step", 3),
        ("0 --no-per-step --metric ops", 0),
        ("24.9 --metric ops", 3),
        ("40 --name dot", 3),
        ("30 -n 1", 0),
        ("x", 2),
    ],
)
def test_fail_above_gates_the_mean_step_or_the_op_time(run, pair, options, expected):
    status, _, errors = run("diff", *pair, "--fail-above", *options.split())
    assert status == expected
    assert bool(errors) == bool(expected)


def test_the_command_names_the_change_and_the_new_and_vanished_ops(run, pair):
    status, output, _ = run("diff", *pair)
    notes = {cells[0]: cells[-1] for cells in map(str.split, output.splitlines()) if cells}
    assert (status, notes["old"], notes["fresh"]) == (0, "vanished", "new")
    assert "Op time per step: 800 ps before, 1.00 ns after: +25.0%" in output


def test_json_stays_json_when_the_gate_fails(run, pair):
    status, output, _ = run("diff", *pair, "--fail-above", 1, "--format", "json")
    assert status == 3
    assert [row["change_ps"] for row in json.loads(output)] == [300, -200, 100]


def test_a_trace_against_itself_passes_the_strictest_gate(run, pair):
    status, output, _ = run("diff", pair[0], pair[0], "--fail-above", 0)
    assert status == 0
    assert "Step time: 800 ps before, 800 ps after: no change" in output


def test_a_gate_with_nothing_to_compare_does_not_pass(run, pair, tmp_path):
    idle = saved(space_of(line(event("wait", 0, 5))), tmp_path / "idle.xplane.pb")
    status, _, errors = run("diff", pair[0], idle, "--fail-above", 10)
    assert status == 1
    assert "idle.xplane.pb: no ops to compare" in errors


def test_a_time_that_grows_from_nothing_has_grown_without_bound(run, pair, tmp_path):
    idle = saved(space_of(line(event("wait", 0, 5))), tmp_path / "idle.xplane.pb")
    assert "after: +inf%" in run("diff", idle, pair[0])[1]
    assert "0 after: -100.0%" in run("diff", pair[0], idle)[1]


def paced(step_ps, op_ps=50, numbers=range(4), outside_ps=0):
    events = [op("evaluate", 10**6, outside_ps)] * bool(outside_ps)
    for at, number in enumerate(numbers):
        events += [step(number, step_ps * at, step_ps), op("dot", step_ps * at, op_ps)]
    return space_of(line(*events))


def device_steps(gap_ps):
    starts = [at * (100 + gap_ps) for at in range(4)]
    lines = {
        "Steps": [event(str(at), start, 100) for at, start in enumerate(starts)],
        "XLA Ops": [event("dot", start, 100) for start in starts],
    }
    return with_device("/device:TPU:0", lines)


@pytest.fixture
def gate(run, tmp_path):
    def gate(before, after, *options):
        paths = saved(before, tmp_path / "a.xplane.pb"), saved(after, tmp_path / "b.xplane.pb")
        return run("diff", *paths, "--fail-above", 10, *options)

    return gate


@pytest.mark.parametrize(
    "before, after, by_step, by_ops",
    [
        pytest.param(paced(100), paced(300), 3, 0, id="more_waiting"),
        pytest.param(paced(100), paced(100, op_ps=90), 0, 3, id="hidden_op_time"),
        pytest.param(paced(100), paced(100, numbers=[0, 1, 2, 3] * 2), 0, 0, id="two_epochs"),
        pytest.param(paced(100, numbers=[0, 1] * 2), paced(200, 100), 3, 3, id="doubled"),
        pytest.param(paced(100, outside_ps=4), paced(100, outside_ps=400), 3, 3, id="outside"),
        pytest.param(device_steps(0), device_steps(100), 3, 0, id="between_device_steps"),
    ],
)
def test_the_gate_counts_every_step_and_all_of_the_time(gate, before, after, by_step, by_ops):
    assert gate(before, after)[0] == by_step
    assert gate(before, after, "--metric", "ops")[0] == by_ops


def test_the_gate_names_its_metric_and_both_values(gate):
    _, output, errors = gate(paced(100), paced(300))
    assert "Step time: 100 ps before, 300 ps after: +200.0%" in output
    assert "step time changed by +200.0%, above the 10% allowed" in errors


def test_a_change_just_above_the_threshold_is_not_shown_as_equal_to_it(gate):
    status, _, errors = gate(loop({"dot": 1_000_000}), loop({"dot": 1_100_400}))
    assert status == 3
    assert "changed by +10.04%, above the 10% allowed" in errors


def test_the_step_metric_needs_steps(gate):
    status, _, errors = gate(paced(100), loop({"dot": 1}), "--metric", "step")
    assert status == 1
    assert "b.xplane.pb: no steps to compare" in errors


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize(
    "field, text, expected",
    [
        ("errors", "CUPTI failed to start", 1),
        ("warnings", "Dropped 1200 events", 1),
        ("warnings", "No GPU was found", 0),
    ],
)
def test_the_gate_does_not_pass_what_the_profiler_calls_incomplete(
    gate, side, field, text, expected
):
    spaces = [paced(100), paced(100)]
    getattr(spaces[side], field).append(text)
    status, _, errors = gate(*spaces)
    assert status == expected
    assert text in errors or not expected


def test_the_gate_does_not_pass_a_salvaged_trace(run, tmp_path):
    whole = saved(paced(100), tmp_path / "whole.xplane.pb")
    # A second plane, which the file's end cuts short.
    (cut := tmp_path / "cut.xplane.pb").write_bytes((whole.read_bytes() * 2)[:-40])
    assert run("diff", whole, cut, "--salvage")[0] == 0
    status, _, errors = run("diff", whole, cut, "--salvage", "--fail-above", 1000)
    assert status == 1
    assert "Salvage left a part out" in errors


def compiled(*ops):
    """Each op is its name, its framework op, its size and its time."""
    hlo = hlo_of(*(instruction(name, origin, size=size) for name, origin, size, _ in ops))
    return with_hlo(loop({name: time_ps for name, *_, time_ps in ops}), hlo)


@pytest.fixture
def renumbered(opened):
    """The second layer gains a product, and XLA deals out the numbers anew."""
    first, second = "jit(f)/layer0/dot_general", "jit(f)/layer1/dot_general"
    before = compiled(("dot.1", first, 8, 10), ("dot.2", second, 8, 70))
    after = compiled(("dot.1", second, 8, 70), ("dot.2", second, 8, 60), ("dot.3", first, 8, 11))
    return opened(before), opened(after)


def test_ops_are_paired_by_what_they_are_and_not_by_their_numbers(renumbered):
    before, after = renumbered
    columns = "framework_op", "before_ps", "after_ps", "before_count", "after_count"
    assert picked(before.diff(after), *columns) == [
        ("jit(f)/layer1/dot_general", 70, 130, 1, 2),
        ("jit(f)/layer0/dot_general", 10, 11, 1, 1),
    ]


def test_a_diff_by_scope_names_the_layer(renumbered):
    before, after = renumbered
    rows = picked(before.diff(after, by="scope"), "scope", "change_ps", "after_count")
    assert rows == [("layer1", 60, 2), ("layer0", 1, 1)]


def test_an_op_of_another_shape_is_another_op(opened):
    before, after = (opened(compiled(("dot.1", "f/dot", size, size))) for size in (8, 64))
    rows = picked(before.diff(after), "shape", "before_ps", "after_ps")
    assert rows == [("f32[64]", None, 64), ("f32[8]", 8, None)]
