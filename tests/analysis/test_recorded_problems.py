"""Step times, findings and the gate, on real loops whose problems are known."""

import inspect
import json

import pytest

import tfmsg

from . import training
from .built import picked
from .training import FIRST_STEP, ODD_STEP, STEPS


def frame(function):
    return f"{function.__name__} (training.py:{function.__code__.co_firstlineno})"


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    [offset] = [at for at, line in enumerate(lines) if text in line]
    return f"training.py:{first + offset}"


HEALTHY = ["healthy", "fast_prefetch", "rare_logging", "tf_healthy"]
# The kind, and how its place starts.
PROBLEMS = {
    "sleeping_loader": ("input", frame(training.load_batch)),
    "computing_loader": ("input", frame(training.augment)),
    "generator": ("input", frame(training.read_batches)),
    "slow_prefetch": ("input", frame(training.prefetched)),
    "odd_batch": ("compile", "train_step"),
    "item": ("sync", frame(training.log_metrics)),
    "asarray": ("sync", frame(training.read_loss)),
    "evaluation": ("outlier", frame(training.evaluate)),
    "checkpoint": ("outlier", frame(training.save_checkpoint)),
    "slow_layer": ("scope", f"model/layer2 ({line_of(training.mix, 'tanh')})"),
    "eager": ("dispatch", "forward (training.py:"),
    "few_eager": ("dispatch", "forward (training.py:"),
    "collective": ("collective", f"grad_sync ({line_of(training.GROUPS['collectives'], 'psum')})"),
    "tf_slow_map": ("input", "decode"),
    "tf_annotated": ("input", "load"),
    "tf_odd_batch": ("compile", "train_step"),
    "tf_memory_spike": ("memory", "scratch/Fill"),
}


@pytest.fixture
def trace_of(trained):
    return lambda case: tfmsg.open_trace(trained(case))


# In a loop of a few milliseconds, the loop's own start is more than 3%.
@pytest.mark.parametrize("case", [*HEALTHY, *sorted(PROBLEMS.keys() - {"few_eager"}), "tracer_off"])
def test_the_mean_step_is_what_the_loops_clock_says(trained, trace_of, case):
    clock = json.loads(trained(case).with_name(f"{case}.json").read_text())
    numbers, times_ps = zip(*picked(trace_of(case).steps(), "step", "duration_ps"), strict=True)
    assert numbers == tuple(range(FIRST_STEP, FIRST_STEP + STEPS))
    # On a busy machine the loop may wait for a core after its last op, and so stop its clock late.
    least_ps = clock["wall_ps"] - min(clock["waited_ps"], 20e9)
    assert 0.97 * least_ps <= sum(times_ps) <= 1.03 * clock["wall_ps"]


@pytest.mark.parametrize("case", HEALTHY)
def test_a_healthy_loop_has_no_finding(trace_of, case):
    assert trace_of(case).diagnose().to_pylist() == []


@pytest.mark.parametrize("case", PROBLEMS)
def test_a_problem_is_named_with_its_place(trace_of, case):
    kind, place = PROBLEMS[case]
    rows = trace_of(case).diagnose().to_pylist()
    # A busy machine can add a pause of its own.
    [found] = [row for row in rows if row["kind"] == kind and row["where"].startswith(place)]
    assert {row["kind"] for row in rows} <= {kind, "outlier"}
    assert found["where"] in found["message"]
    if kind in ("compile", "outlier", "memory"):
        assert found["steps"] == [ODD_STEP]
    if kind == "input":
        assert picked(trace_of(case).verdict(), "verdict") == [("input-bound",)]


@pytest.mark.filterwarnings("ignore:the trace has no steps")
def test_a_loader_is_found_without_steps(trace_of):
    rows = picked(trace_of("no_steps").diagnose(), "kind", "where", "steps")
    assert rows == [("input", frame(training.load_batch), [])]


@pytest.mark.filterwarnings("ignore:the trace has no ops")
def test_eager_tensorflow_is_found_though_it_records_no_ops(trace_of):
    messages = dict(picked(trace_of("tf_eager").diagnose(), "kind", "message"))
    assert "launches 120 programs a step" in messages["dispatch"]
    assert picked(trace_of("tf_eager").verdict(), "verdict") == [("host-bound",)]


def test_without_the_python_tracer_the_cause_is_not_guessed(trace_of):
    [(kind, message)] = picked(trace_of("tracer_off").diagnose(), "kind", "message")
    assert kind == "incomplete" and "Python tracer" in message


@pytest.mark.parametrize("case", ["odd_batch", "tf_odd_batch"])
def test_an_odd_batch_is_the_only_step_that_compiles(trace_of, case):
    assert set(picked(trace_of(case).compilations(), "function", "step")) == {
        ("train_step", ODD_STEP)
    }


@pytest.mark.parametrize("case", ["sleeping_loader", "slow_layer"])
def test_the_gate_fails_a_slower_loop_and_passes_its_fix(run, trained, case):
    pair = trained("healthy"), trained(case)
    assert run("diff", *pair, "--fail-above", 10)[0] == 3
    assert run("diff", *pair[::-1], "--fail-above", 10)[0] == 0


def test_a_diff_by_scope_puts_the_changed_layer_first(trace_of):
    table = trace_of("healthy").diff(trace_of("slow_layer"), by="scope", depth=2, per_step=True)
    outer, layer = table.to_pylist()[:2]
    assert {outer["scope"], layer["scope"]} == {"model", "model/layer2"}
    assert all(row["after_count"] > row["before_count"] for row in (outer, layer))


@pytest.mark.parametrize(
    "case, scope", [("healthy", "model/layer1/dense"), ("tf_healthy", "layer1")]
)
def test_a_layer_has_a_forward_and_a_backward_pass(trace_of, case, scope):
    [row] = [row for row in trace_of(case).scopes().to_pylist() if row["scope"] == scope]
    assert row["forward_ps"] > 0 and row["backward_ps"] > 0


def test_a_slow_stages_time_is_counted_once(trace_of):
    trace = trace_of("tf_slow_map")
    slowest = trace.input_pipeline().to_pylist()[0]
    assert slowest["name"] == "decode"
    times = picked(trace.ops(), "name", "self_ps")
    assert times[0][0] == slowest["iterator"]
    is_of_input = [name.startswith("Iterator") or "PyFunc" in name for name, _ in times]
    waits_ps = sum(time for (_, time), chosen in zip(times, is_of_input, strict=True) if chosen)
    assert waits_ps < 1.5 * slowest["total_ps"]


def test_an_iterators_parent_id_joins_its_parents_id(trace_of):
    table = trace_of("tf_slow_map").events(name="Iterator::*", stats=["id", "parent_id"])
    ids, parents = map(set, zip(*picked(table, "id", "parent_id"), strict=True))
    assert len((ids & parents) - {None}) >= 3
