"""A row of the table, and the targets that it can be held to."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from benchmarks.measure import Result


class Target(NamedTuple):
    text: str
    holds: Callable[[Result, Result], bool]


class Row(NamedTuple):
    job: str
    ours: Result
    peer_name: str
    peer: Result | None
    targets: Sequence[Target] = ()
    equal: bool | None = None
    """Whether the answers agree; `None` where there is nothing to compare."""


def compare(job: str, ours: Result, peer_name: str, peer: Result, *targets: Target) -> Row:
    return Row(job, ours, peer_name, peer, targets, equal=ours.answer == peer.answer)


def faster(times: float) -> Target:
    text = "as fast" if times == 1 else f"{times:g}× {'faster' if times > 1 else 'as fast'}"
    return Target(text, lambda ours, peer: ours.seconds * times <= peer.seconds)


def within(times: float) -> Target:
    return Target(f"within {times:g}×", lambda ours, peer: ours.seconds <= peer.seconds * times)


def peak_under(megabytes: int) -> Target:
    return Target(f"under {megabytes} MB", lambda ours, _: ours.peak_bytes < megabytes * 1e6)


def memory_share(share: float) -> Target:
    text = "no more memory" if share == 1 else f"{share:.0%} of the memory"
    return Target(text, lambda ours, peer: ours.peak_bytes <= peer.peak_bytes * share)


# Held against a quarter of the work, scaled up: quadratic time would show as 4×.
LINEAR = Target("linear (within 1.5×)", within(1.5).holds)
