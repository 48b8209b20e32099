"""Runs a job in fresh processes.

A job is a module-level function of a `Clock` and plain arguments. It imports what it needs, does
its work inside `with clock:`, and returns an answer that JSON can hold.
"""

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parent.parent

Pick = Callable[[list[float]], float]


class Result(NamedTuple):
    seconds: float
    peak_bytes: int
    answer: Any

    def scaled(self, factor: float) -> "Result":
        """What `factor` times the work would take, were time linear."""
        return self._replace(seconds=self.seconds * factor)


@cache
def measure(job: Callable[..., object], *arguments: object, runs: int = 3) -> Result:
    return measure_script(_script(job, *arguments), runs=runs)


def in_turns(*calls: tuple[Any, ...], runs: int, pick: Pick = min) -> list[Result]:
    """Measures jobs, each with its arguments, one run of each at a time.

    A shared machine's speed can halve for seconds on end, and this way each side meets the same.
    """
    rounds = [[_run(_script(*call)) for call in calls] for _ in range(runs)]
    sides = zip(calls, zip(*rounds, strict=True), strict=True)
    return [_summary(results, _script(*call), pick) for call, results in sides]


def _script(job: Callable[..., object], *arguments: object) -> str:
    call = f"{job.__name__}(clock, *{arguments!r})"
    return f"from {job.__module__} import {job.__name__}\nclock.report({call})"


def measure_script(script: str, *, runs: int) -> Result:
    """Measures a script that uses and reports `clock`."""
    return _summary([_run(script) for _ in range(runs)], script)


def _summary(results: Sequence[Result], script: str, pick: Pick = min) -> Result:
    """The time that `pick` chooses, and the highest peak."""
    answer = results[0].answer
    if any(result.answer != answer for result in results):
        sys.exit(f"The answer changes from run to run:\n{script}")
    seconds = pick([result.seconds for result in results])
    return Result(seconds, max(result.peak_bytes for result in results), answer)


def _run(script: str) -> Result:
    source = f"from benchmarks.clock import Clock\nclock = Clock()\n{script}"
    done = subprocess.run([sys.executable, "-c", source], cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"This job ended with status {done.returncode}:\n{script}\n{done.stderr}")
    return Result(*json.loads(done.stdout.splitlines()[-1]))
