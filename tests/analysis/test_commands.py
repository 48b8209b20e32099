"""What `ops`, `steps` and `summary` print, also when there is nothing to show."""

import csv
import json

import pytest

from ..trace.spaces import event, line, space_of
from .built import HOSTILE, loop, op, saved, step


@pytest.fixture
def training(tmp_path):
    """Steps of 1, 2, 3, 4 and 10 µs, each half filled by an op, and an op after the last."""
    events = [op("cleanup", 10**9, 10**7 // 4)]
    for number, time_us in enumerate([1, 2, 3, 4, 10]):
        start_ps, time_ps = number * 10**8, time_us * 10**6
        events += [step(number, start_ps, time_ps), op("dot", start_ps, time_ps // 2)]
    return saved(space_of(line(*events)), tmp_path / "host.xplane.pb")


def test_ops_shows_each_ops_share(run, training):
    status, output, errors = run("ops", training)
    rows = {cells[0]: cells[-1] for cells in map(str.split, output.splitlines()) if cells}
    assert (status, errors, rows["dot"], rows["cleanup"]) == (0, "", "80.0%", "20.0%")


def test_steps_shows_the_median_the_spread_and_the_placement(run, training):
    status, output, _ = run("steps", training)
    assert status == 0
    assert "5, median 3.00 µs, middle half 2.00 µs to 4.00 µs, range 1.00 µs to 10.0 µs" in output
    assert "80.0% by nesting; 20.0% not placed" in output


def test_remarks_stay_out_of_json(run, training):
    _, output, errors = run("ops", training, "--per-step", "--format", "json")
    assert {row["step"] for row in json.loads(output)} == {0, 1, 2, 3, 4, None}
    assert "20.0% not placed" in errors


def test_summary_has_the_step_time_and_the_top_ops(run, training):
    _, output, _ = run("summary", training)
    assert "median 3.00 µs" in output
    assert output.index("dot") < output.index("cleanup")


@pytest.mark.parametrize(
    "command, missing",
    [(["ops"], "no ops"), (["steps"], "no steps"), (["ops", "--step", 1], "no steps")],
)
def test_a_trace_without_ops_or_steps_points_to_top(run, tmp_path, command, missing):
    path = saved(space_of(line(event("wait", 0, 5))), tmp_path / "idle.xplane.pb")
    status, output, errors = run(*command, path)
    assert (status, output) == (0, "")
    assert missing in errors and "`top`" in errors


@pytest.mark.parametrize(
    "command, option, value, hint",
    [
        ("ops", "--name", "dit", "dot"),
        ("ops", "--plane", "/device:*", "/host:CPU"),
        ("ops", "--line", "main", "thread"),
        ("ops", "--step", 9, "from 0 to 4"),
        ("steps", "--step", 9, "from 0 to 4"),
        ("steps", "--name", "eval", "train"),
    ],
)
def test_a_filter_that_matches_nothing_says_what_exists(
    run, training, command, option, value, hint
):
    status, output, errors = run(command, training, option, value)
    assert (status, output) == (0, "")
    assert hint in errors


@pytest.fixture
def hostile(tmp_path):
    space = loop(dict.fromkeys(HOSTILE, 5), steps=1, module=HOSTILE[2])
    space.planes[0].event_metadata[1].name = HOSTILE[2]
    return saved(space, tmp_path / "hostile.xplane.pb")


@pytest.mark.parametrize("command", ["ops", "steps", "summary", "diff", "ops --name x"])
def test_no_escape_reaches_the_terminal(run, hostile, command):
    status, output, errors = run(*command.split(), *[hostile] * (1 + (command == "diff")))
    assert status == 0
    assert "[2J" in output + errors
    assert not {"\x1b", "\x07"} & set(output + errors)


@pytest.mark.parametrize("command", ["ops", "export"])
def test_a_formula_stays_text_in_csv(run, hostile, tmp_path, command):
    assert run(command, hostile, "-o", path := tmp_path / "out.csv")[0] == 0
    names = {row["name"] for row in csv.DictReader(path.read_text().splitlines())}
    assert {"'=1+1", "</script><b>"} <= names


def test_steps_that_only_dispatch_are_pointed_out(run, tmp_path, training):
    launches = [event("launch", 10 * n, 2, _pt=1, _p=n) for n in range(2)]
    tasks = [event("task", 10 + 200 * n, 200, _ct=1, _c=n) for n in range(2)]
    space = space_of(
        line(step(0, 0, 10), step(1, 10, 10), *launches),
        line(*tasks, op("dot", 11, 100), op("dot", 211, 100)),
    )
    path = saved(space, tmp_path / "ahead.xplane.pb")
    assert "ops take 100 ps, so these spans may time only their dispatch" in run("steps", path)[1]
    assert "launched by other steps" in run("ops", path, "--step", 1)[2]
    assert "dispatch" not in run("steps", training)[1]
    assert run("ops", training, "--step", 1)[2] == ""
