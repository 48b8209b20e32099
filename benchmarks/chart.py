"""Draws docs/benchmarks.svg from the tables of docs/benchmarks.md: `python -m benchmarks.chart`."""

from collections import defaultdict

import matplotlib
from matplotlib.figure import Figure

from benchmarks.measure import ROOT

PAGE = ROOT / "docs" / "benchmarks.md"
JOBS = ("`tfmsg top --format json`", "`open_trace(path).top()`", "`XSpace.read(path)`")
PEERS = ("xprof-rs", "upb", "`ProfileData`")
MILLISECONDS = {"s": 1000, "ms": 1}
OURS, THEIRS = "#1565c0", "#a8b0b8"

# By job: each bar's label, time and peak, as the page has them.
Bars = dict[str, dict[str, tuple[str, str]]]


def read_bars() -> Bars:
    bars: Bars = defaultdict(dict)
    for line in PAGE.read_text(encoding="utf-8").splitlines():
        match [cell.strip() for cell in line.strip("|").split("|")]:
            case [job, our_time, our_peak, peer, time, peak, *_] if peer in PEERS:
                shape, _, job = job.partition(": ")
                if job in JOBS:
                    bars[job][f"{shape} trace, tfmsg"] = our_time, our_peak
                    bars[job][f"{shape} trace, {peer.strip('`')}"] = time, peak
    return bars


def draw(bars: Bars) -> Figure:
    figure = Figure(figsize=(8, 5.2), layout="constrained")
    heights = [len(bars[job]) for job in JOBS]
    for axes, job in zip(figure.subplots(len(JOBS), height_ratios=heights), JOBS, strict=True):
        times = [time.split() for time, _ in bars[job].values()]
        lengths = [float(number) * MILLISECONDS[unit] for number, unit in times]
        colours = [OURS if label.endswith("tfmsg") else THEIRS for label in bars[job]]
        drawn = axes.barh(list(bars[job]), lengths, color=colours)
        axes.bar_label(drawn, [", ".join(cost) for cost in bars[job].values()], padding=4)
        axes.set(xlim=(0, 1.3 * max(lengths)), xticks=[])
        axes.set_title(job.strip("`"), loc="left", family="monospace", size=11)
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    figure.supxlabel("Time and peak memory. Shorter is better; each job has its own scale.", size=9)
    return figure


if __name__ == "__main__":
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tfmsg"})
    draw(read_bars()).savefig(PAGE.with_suffix(".svg"), metadata={"Date": None, "Creator": None})
