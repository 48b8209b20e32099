"""The peak memory of each export past 4 GiB. The output, tens of gigabytes, is thrown away."""

import os
import tempfile
from collections.abc import Iterator

from benchmarks.comparison import Row, peak_under
from benchmarks.groups import export
from benchmarks.inputs import Inputs
from benchmarks.measure import measure

SUFFIXES = (".parquet", ".json", ".pftrace", ".csv", ".jsonl", ".xplane.pb")


def rows(inputs: Inputs) -> Iterator[Row]:
    path, copies = inputs.grown_trace()
    with tempfile.TemporaryDirectory() as scratch:
        for suffix in SUFFIXES:
            sink = os.path.join(scratch, f"sink{suffix}")
            os.symlink(os.devnull, sink)
            ours = measure(export.with_tfmsg, path, sink, runs=1)
            yield Row(f"export {copies} copies as `{suffix}`", ours, "", None, [peak_under(500)])
