"""The timed part of a job. It imports next to nothing, so that imports can be timed too."""

import gc
import sys
import time


class Clock:
    """Times a block, and reads the peak memory as it ends, before the answer is digested.

    As in `timeit`, the cycle collector is off, which spares the peers' Python loops.
    """

    def __enter__(self) -> None:
        gc.disable()
        self._started = time.perf_counter()

    def __exit__(self, *_: object) -> None:
        self.seconds = time.perf_counter() - self._started
        self.peak_bytes = _peak_bytes()
        gc.enable()

    def report(self, answer: object) -> None:
        import json

        print(json.dumps([self.seconds, self.peak_bytes, answer]))


def _peak_bytes() -> int:
    if sys.platform == "linux":
        # Linux carries `ru_maxrss` over from the parent process; VmHWM starts afresh.
        with open("/proc/self/status", "rb") as status:
            return next(int(row.split()[1]) * 1024 for row in status if row.startswith(b"VmHWM"))
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # In bytes, on macOS.
