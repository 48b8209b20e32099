"""Comparing two traces, in Python and as a gate."""

import json

import pytest

from ..trace.spaces import event, line, space_of
from .built import loop, op, picked, saved, step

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


def test_per_step_is_the_mean_of_the_ops_placed_in_steps(opened):
    before = opened(space_of(line(step(0, 0, 50), op("dot", 0, 10), op("dot", 60, 500))))
    table = before.diff(opened(loop({"dot": 15}, steps=4)), per_step=True)
    assert picked(table, *COLUMNS) == [("dot", 10, 15, 5, 1.5)]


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
        ("0 --no-per-step", 0),
        ("40 --name dot", 3),
        ("30 -n 1", 0),
        ("x", 2),
    ],
)
def test_fail_above_gates_the_overall_op_time(run, pair, options, expected):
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
    assert "no change (0 ops new, 0 vanished)" in output


def test_a_gate_with_nothing_to_compare_does_not_pass(run, pair, tmp_path):
    idle = saved(space_of(line(event("wait", 0, 5))), tmp_path / "idle.xplane.pb")
    status, _, errors = run("diff", pair[0], idle, "--fail-above", 10)
    assert status == 1
    assert "idle.xplane.pb: no ops to compare" in errors
