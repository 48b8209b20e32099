import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import pytest

import tfmsg

from ..trace.spaces import SAMPLE, event, line, space_of
from .built import as_hosts, op, picked, public, step, with_device
from .compiled import (
    BF16,
    GPU,
    PRED,
    S4,
    HloProto,
    applied,
    carrying,
    on_gpu,
    program,
    shape,
    tuple_of,
)
from .figures import FIGURES, assert_has, expected_rows

MS = 10**9
DOT = {"dot_dimension_numbers": {"lhs_contracting_dimensions": [1]}}
MATRICES = shape(100, 300), shape(100, 200), shape(200, 300)
DOT_FLOPS, DOT_BYTES = 2 * 100 * 200 * 300, 4 * (30_000 + 20_000 + 60_000)
A_DOT = program(applied("dot", *MATRICES, **DOT))
AXES = {"dot_dimension_numbers": {"lhs_contracting_dimensions": ["1"]}}
GEMM = json.dumps({"gemm_backend_config": AXES}).encode()
SHARES = ("flops_utilization", "bandwidth_utilization", "bound_by")
quiet = pytest.mark.filterwarnings("ignore::UserWarning")


def only_row(*spaces, **arguments):
    trace = tfmsg.open_trace([space.SerializeToString() for space in spaces])
    [row] = trace.roofline(**arguments).to_pylist()
    return row


def counts(hlo):
    row = only_row(on_gpu(hlo))
    return row["flops"], row["bytes_accessed"]


def convolution(opcode, result, *operands, target="", **window):
    """Of one spatial axis, which follows the two others."""
    axes = {
        **{"input_feature_dimension": 1, "kernel_input_feature_dimension": 1},
        "output_feature_dimension": 1,
        **{f"{role}_spatial_dimensions": [2] for role in ("input", "kernel", "output")},
    }
    fields = {"convolution_dimension_numbers": axes, "window": {"dimensions": [window]}}
    return program(applied(opcode, result, *operands, custom_call_target=target, **fields))


@quiet
@pytest.mark.parametrize("name", FIGURES)
def test_public_traces_have_the_known_figures(name):
    figures, rows = FIGURES[name], tfmsg.open_trace(public(name)).roofline().to_pylist()
    expected = expected_rows(figures["roofline"])
    for row in expected:
        if max(row["flops_utilization"] or 0, row["bandwidth_utilization"] or 0) > 1:
            row["bound_by"] = None
    assert_has(rows, expected, figures["roofline"]["total_rows"])
    assert [row["total_ps"] for row in rows] == sorted(row["total_ps"] for row in rows)[::-1]
    for peaks in expected_rows(figures["peaks"])[:1] if rows else []:
        for column in ("peak_flops", "peak_bandwidth"):
            assert rows[0][column] == pytest.approx(peaks[column], rel=1e-5)


@quiet
def test_flops_are_those_of_xlas_cost_analysis_forward_and_backward():
    if importlib.util.find_spec("jax") is None:
        pytest.skip("jax is not installed")
    script = Path(__file__).with_name("costs.py")
    cases = json.loads(subprocess.check_output([sys.executable, "-P", script]))
    assert sum(flops > 0 for _, flops in cases) > 80
    for module, flops in cases:
        hlo = HloProto()
        hlo.hlo_module.ParseFromString(bytes.fromhex(module))
        everything = (one for part in hlo.hlo_module.computations for one in part.instructions)
        [name] = (one.name for one in everything if one.opcode in ("dot", "convolution"))
        assert only_row(on_gpu(hlo.SerializeToString(), op(name, 0, MS)))["flops"] == flops


def test_rates_are_over_the_ops_time_and_shares_are_of_the_peaks():
    row = only_row(on_gpu(A_DOT, op("op", 0, MS), op("op", 2 * MS, 3 * MS)))
    assert (row["executions"], row["flops"], row["bytes_accessed"]) == (2, DOT_FLOPS, DOT_BYTES)
    assert (row["flops_per_second"], row["bytes_per_second"]) == (DOT_FLOPS * 500, DOT_BYTES * 500)
    assert row["flops_utilization"] == pytest.approx(DOT_FLOPS * 500 / (108 * 2048e9))
    assert row["bandwidth_utilization"] == pytest.approx(DOT_BYTES * 500 / 1e12)
    assert (row["intensity"], row["bound_by"]) == (DOT_FLOPS / DOT_BYTES, "memory")


def test_an_execution_is_a_launch_of_the_costliest_kernel(opened):
    launches = [("main", 9 * MS), ("prepare", MS), ("prepare", MS)] * 2
    events = [op("op", 10 * MS * n, ps) | {"name": name} for n, (name, ps) in enumerate(launches)]
    trace = opened(on_gpu(A_DOT, *events))
    assert picked(trace.roofline(), "executions", "total_ps") == [(2, 22 * MS)]
    assert picked(trace.ops(), "name", "count") == [("op", 6)]


@pytest.mark.parametrize("target", ["__cublas$gemm", "__cublas$lt$matmul$f8"])
@pytest.mark.parametrize(
    "config",
    [
        {"backend_config": GEMM},
        {"backend_config": json.dumps(AXES).encode()},
        {"backend_config_payload": {"value": GEMM}},
        {"backend_config_payload": {"id": 1}},
    ],
)
def test_cublas_counts_without_its_workspace(target, config):
    result = tuple_of(MATRICES[0], shape(10**6))
    call = applied("custom-call", result, *MATRICES[1:], custom_call_target=target, **config)
    assert counts(program(call, payloads=[b"", GEMM])) == (DOT_FLOPS, DOT_BYTES)


def test_cudnns_backward_calls_count_as_their_forward_convolution():
    image, kernel, out = shape(2, 3, 10), shape(5, 3, 3), shape(2, 5, 5)
    # Five outputs of three taps, of which the very first is on padding.
    expected = 2 * 2 * 5 * 3 * 14, 4 * (60 + 45 + 50)
    for name, result, operands in [
        ("Forward", out, (image, kernel)),
        ("BackwardInput", image, (out, kernel)),
        ("BackwardFilter", kernel, (image, out)),
    ]:
        call = {"target": f"__cudnn$conv{name}", "size": 3, "stride": 2, "padding_low": 1}
        hlo = convolution("custom-call", tuple_of(result, shape(9)), *operands, **call)
        assert counts(hlo) == expected


def test_nested_fusions_add_up_and_move_only_their_own_operands():
    outer = applied("fusion", *MATRICES, called_computation_ids=[2])
    middle = applied("fusion", *MATRICES, first_id=10, name="inner", called_computation_ids=[3])
    middle += applied("dot", *MATRICES, first_id=20, name="a", **DOT)
    inner = applied("dot", *MATRICES, first_id=30, name="b", **DOT)
    assert counts(program(outer, middle, inner)) == (2 * DOT_FLOPS, DOT_BYTES)


def test_bytes_follow_the_element_type():
    hlo = program(applied("select", shape(5, of=S4), shape(5, of=PRED), shape(5, of=BF16)))
    assert counts(hlo) == (0, 3 + 5 + 10)


HUGE = shape(2**40, 2**40)
GEMM_CALL = {"custom_call_target": "__cublas$gemm"}
UNKNOWN = {
    "custom call": (program(applied("custom-call", *MATRICES, custom_call_target="mine")), None),
    "loop": (program(applied("while", *MATRICES)), None),
    "factorization": (program(applied("cholesky", *MATRICES)), DOT_BYTES),
    "no JSON": (program(applied("custom-call", *MATRICES, **GEMM_CALL)), DOT_BYTES),
    "deep JSON": (
        program(applied("custom-call", *MATRICES, **GEMM_CALL, backend_config=b"[" * 10**5)),
        DOT_BYTES,
    ),
    "cycle": (program(applied("fusion", *MATRICES, called_computation_ids=[1])), DOT_BYTES),
    "lost fusion": (program(applied("fusion", *MATRICES, called_computation_ids=[9])), DOT_BYTES),
    "lost operand": (program(applied("dot", *MATRICES, **DOT)[1:]), None),
    "lost axis": (program(applied("dot", shape(), shape(), shape(), **DOT)), 12),
    "negative": (program(applied("dot", shape(-1), *MATRICES[1:], **DOT)), None),
    "overflow": (program(applied("dot", HUGE, HUGE, HUGE, **DOT)), None),
    "no stride": (convolution("convolution", *[shape(1, 1, 1)] * 3, size=1), 12),
    "huge window": (
        convolution("convolution", *[shape(1, 1, 2**50)] * 3, size=2**50, stride=1),
        12 * 2**50,
    ),
    "cut": (A_DOT[:-3], None),
}


@quiet
@pytest.mark.parametrize(("hlo", "size_bytes"), UNKNOWN.values(), ids=UNKNOWN)
def test_an_unknown_count_is_null(hlo, size_bytes):
    row = only_row(on_gpu(hlo))
    assert (row["flops"], row["bytes_accessed"]) == (None, size_bytes)
    assert row["flops_utilization"] is row["intensity"] is row["bound_by"] is None


@quiet
def test_a_long_signal_is_counted_without_a_step_for_each_output():
    signal = shape(1, 1, 2**40)
    hlo = convolution("convolution", signal, signal, shape(1, 1, 3), size=3, stride=1)
    assert counts(hlo)[0] == 2 * (3 * 2**40 - 3)


@quiet
def test_a_tpus_custom_call_without_an_estimate_has_no_counts(opened):
    stated = {"a": ("custom-call", 0), "b": ("custom-call", 7), "c": ("fusion", 0), "d": ("x", -1)}
    events = [
        event(name, 10 * n, 9 - n, hlo_category=category, flops=count, bytes_accessed=count)
        for n, (name, (category, count)) in enumerate(stated.items())
    ]
    table = opened(with_device("/device:TPU:0", {"XLA Ops": events})).roofline()
    assert picked(table, "flops", "bytes_accessed") == [(None, None), (7, 7), (0, 0), (None, None)]


@pytest.mark.parametrize(
    ("peaks", "said"),
    [({"peak_flops": 2e9}, "rate of 2.00 GFLOP/s"), ({"peak_bandwidth": 4e6}, "of 4.00 MB/s")],
)
def test_a_share_above_one_gives_no_bound_and_names_the_peak(peaks, said):
    with pytest.warns(UserWarning, match=f"assumed peak.*{said}"):
        row = only_row(on_gpu(A_DOT), **peaks)
    assert row["bound_by"] is None
    assert max(row["flops_utilization"], row["bandwidth_utilization"]) > 1


@pytest.mark.parametrize(
    "stats",
    [{}, GPU | {"compute_cap_major": 99}, GPU | {"core_count": "x"}, GPU | {"clock_rate": -1}],
)
def test_an_unknown_device_takes_the_users_peaks(stats):
    for space in on_gpu(A_DOT, stats=stats), carrying(space_of(line(op("op", 0, MS))), A_DOT):
        with pytest.warns(UserWarning, match="need both peak_flops and peak_bandwidth$"):
            assert [only_row(space)[column] for column in SHARES] == [None] * 3
        row = only_row(space, peak_flops=DOT_FLOPS * 2000, peak_bandwidth=DOT_BYTES * 4000)
        assert [row[column] for column in SHARES] == [0.5, 0.25, "compute"]


@pytest.mark.parametrize("peak", [0, -1, float("nan"), float("inf"), "1e9", True])
def test_a_peak_is_a_positive_number(peak):
    with pytest.raises((TypeError, ValueError), match="peak_flops"):
        tfmsg.open_trace(SAMPLE).roofline(peak)


def test_hosts_with_other_devices_share_a_row_at_their_mean_peak():
    spaces = [on_gpu(A_DOT, stats=GPU | {"memory_bandwidth": n * 10**12}) for n in (1, 3)]
    for space, host in zip(spaces, "ab", strict=True):
        space.hostnames.append(host)
    assert [only_row(*spaces)[key] for key in ("executions", "peak_bandwidth")] == [2, 2e12]
    assert only_row(*spaces, host="b")["peak_bandwidth"] == 3e12


@quiet
def test_hosts_programs_with_one_id_stay_apart():
    names = "jax_mi300_conv.xplane.pb", "jax_mi300_gemm.xplane.pb"
    expected = [row for name in names for row in expected_rows(FIGURES[name]["roofline"])]
    expected = [{key: row[key] for key in ("name", "total_ps", "flops")} for row in expected]
    assert_has(tfmsg.open_trace(as_hosts(*names)).roofline().to_pylist(), expected, 20)


def test_a_trace_without_counts_says_so(opened):
    with pytest.warns(UserWarning, match="no op has flops"):
        assert opened(space_of(line(step(0, 0, 9), op("a", 0, 5)))).roofline().to_pylist() == []


def test_the_command_takes_the_peaks(run):
    peaks = "--peak-flops", "1e13", "--peak-bandwidth", "2e12"
    status, out, errors = run("ops", "--roofline", SAMPLE, *peaks)
    assert (status, errors) == (0, "")
    assert "bound_by" in out and "Peaks: 10.0 TFLOP/s and 2.00 TB/s" in out
    rows = json.loads(run("ops", "--roofline", SAMPLE, *peaks, "--format", "json")[1])
    assert rows == tfmsg.open_trace(SAMPLE).roofline(1e13, 2e12).to_pylist()
    assert "both --peak-flops and --peak-bandwidth" in run("ops", "--roofline", SAMPLE)[2]


@pytest.mark.parametrize(
    "flags",
    ["--peak-flops 1", "--roofline --kernels", "--kernels --per-step", "--roofline --peak-flops 0"],
)
def test_the_command_refuses_flags_that_do_not_fit(run, flags):
    assert run("ops", SAMPLE, *flags.split())[:2] == (2, "")
