"""The Markdown that the benchmarks print."""

import os
import platform
from importlib import metadata
from pathlib import Path

from benchmarks.comparison import Row
from benchmarks.measure import Result

COLUMNS = ("Job", "tfmsg", "Peak", "Peer", "Time", "Peak", "Speed-up", "Target", "Answers")
HEADER = f"| {' | '.join(COLUMNS)} |\n| --- | --: | --: | --- | --: | --: | --: | --- | --- |"


def machine() -> str:
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    versions = ", ".join(
        f"{name} {found.version}"
        for name in ("tfmsg", "protobuf", "pyarrow", "jax", "xprof")
        for found in list(metadata.distributions(name=name))[:1]
    )
    return (
        f"{_processor()}, {cores} cores, {memory_gib:.0f} GiB, {platform.system()}; "
        f"Python {platform.python_version()}, {versions}"
    )


def line(row: Row) -> str:
    speed_up = f"{row.peer.seconds / row.ours.seconds:.2f}×" if row.peer else ""
    targets = "; ".join(
        f"{target.text}: {'met' if target.holds(row.ours, row.peer) else '**MISSED**'}"
        for target in row.targets
    )
    answers = {True: "equal", False: "**DIFFER**", None: "not compared"}[row.equal]
    cells = (row.job, *_cost(row.ours), row.peer_name, *_cost(row.peer), speed_up, targets, answers)
    return f"| {' | '.join(cells)} |"


def _cost(result: Result | None) -> tuple[str, str]:
    if result is None:
        return "", ""
    return _duration(result.seconds), f"{result.peak_bytes / 1e6:,.0f} MB"


def _duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size * 0.9995:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    rows = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (row.partition(":")[2].strip() for row in rows if row.startswith("model name"))
    return next(names, platform.machine())
