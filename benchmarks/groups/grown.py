"""`top()` past 4 GiB, where Google's runtime cannot follow."""

import os
from collections.abc import Iterator

from benchmarks.comparison import Row, peak_under, within
from benchmarks.groups import top
from benchmarks.inputs import Inputs
from benchmarks.measure import measure


def rows(inputs: Inputs) -> Iterator[Row]:
    small, (grown, copies) = inputs.trace(), inputs.grown_trace()
    expected = top.repeated(measure(top.with_upb, small).answer, copies)
    ours = measure(top.with_tfmsg, grown, runs=2)
    yield Row(
        f"`top()` of {copies} copies, {os.path.getsize(grown) / 2**30:.2f} GiB",
        ours,
        f"tfmsg on one copy, × {copies}",
        measure(top.with_tfmsg, small, runs=5).scaled(copies),
        [within(1.3), peak_under(100)],
        equal=ours.answer == expected,
    )
