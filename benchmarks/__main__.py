"""Make the inputs, run tfmsg beside each peer, check the answers, and print a Markdown table."""

import argparse
import importlib
import os
import sys
import time
from pathlib import Path

from benchmarks import report
from benchmarks.inputs import Inputs
from benchmarks.measure import ROOT

GROUPS = (
    *("command", "top", "reading", "events", "whole"),
    *("grown", "linear", "growth", "remote", "startup"),
    *("small", "builders", "depth", "formats", "pb2"),
    *("ops", "diagnose", "efficiency", "report", "export", "grown_export"),
    *("examples", "feeding", "records", "scalars", "model"),
)
# Keeps JAX and XProf from looking for accelerators and cloud metadata servers.
OFFLINE = {
    "JAX_PLATFORMS": "cpu",
    "TPU_SKIP_MDS_QUERY": "1",
    "NO_GCE_CHECK": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(GROUPS)}")
    parser.add_argument(
        "--inputs",
        type=Path,
        default=Path(__file__).parent / "inputs",
        metavar="DIR",
        help="where the inputs are made and kept (8 GB)",
    )
    parser.add_argument(
        "--tpu-trace",
        type=Path,
        default=ROOT.parent / "shared/corpus/xplane/tpu_inference.xplane.pb",
        metavar="FILE",
        help="XProf's public tpu_inference_2.xplane.pb; without it, its rows are left out",
    )
    options = parser.parse_args()
    for name in options.names:
        if name not in GROUPS:
            parser.error(f"no group {name!r}; there are {', '.join(GROUPS)}")

    os.environ.update(OFFLINE)
    inputs = Inputs(options.inputs, options.tpu_trace)
    print(report.machine(), report.HEADER, sep="\n\n", flush=True)
    unequal, durations = [], []
    for name in options.names or GROUPS:
        started = time.monotonic()
        for row in importlib.import_module(f"benchmarks.groups.{name}").rows(inputs):
            print(report.line(row), flush=True)
            if row.equal is False:
                unequal.append(row.job)
        durations.append(f"{name} {time.monotonic() - started:.0f} s")
    print(f"\nTook: {', '.join(durations)}", file=sys.stderr)
    for job in unequal:
        print(f"The answers differ: {job}", file=sys.stderr)
    return 1 if unequal else 0


if __name__ == "__main__":
    sys.exit(main())
