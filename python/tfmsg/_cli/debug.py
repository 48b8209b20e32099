"""Lays out `tfmsg debug`."""

import itertools
import re
from traceback import FrameSummary

from tfmsg._cli.terminal import print_line
from tfmsg._debug_dump import BadTensor, DebugDump

FOUND = 3
# Installed packages, the standard library, and the files that AutoGraph writes.
_LIBRARY = re.compile(
    r"(site|dist)-packages/|/lib/python3[.\d]*/|/tensorflow/python/"
    r"|/Python3\d+/Lib/|__autograph_generated_file|^<frozen "
)


def _is_users(frame: FrameSummary) -> bool:
    return not _LIBRARY.search(frame.filename.replace("\\", "/"))


def _contents(tensor: BadTensor) -> str:
    if tensor.nan_count is None:
        return "a NaN or an infinity"
    counts = [(tensor.nan_count, "NaN", "NaNs"), (tensor.inf_count, "infinity", "infinities")]
    return " and ".join(
        f"{count:,} {one if count == 1 else many}" for count, one, many in counts if count
    )


def _print_traceback(tensor: BadTensor, all_frames: bool) -> None:
    deed = "was made" if tensor.op_name else "ran"
    print_line(f"Traceback of where the op {deed} (most recent call last):")
    all_frames = all_frames or not any(map(_is_users, tensor.stack))
    for is_users, group in itertools.groupby(tensor.stack, _is_users):
        frames = list(group)
        if not is_users and not all_frames:
            print_line(f"  ... {len(frames)} library frame{'s' * (len(frames) > 1)}")
            continue
        for frame in frames:
            place = f'File "{frame.filename}", line {frame.lineno}, in {frame.name}'
            print_line(f"{'>' if is_users else ' '} {place}", bold=is_users)
            if frame.line:
                print_line(f"    {frame.line}", bold=is_users)
    where = f"{tensor.op_name!r} in a graph" if tensor.op_name else "eager"
    print_line(f"{tensor.op_type} ({where}): output {tensor.output_slot} has {_contents(tensor)}")


def show_dump(dump: DebugDump, limit: int | None, all_frames: bool) -> int:
    others = [run for run in dump.runs if run != dump.run]
    print_line(
        f"Run:      {dump.run}" + f"  (--run chooses another: {', '.join(others)})" * bool(others)
    )
    print_line(f"Workers:  {', '.join(dump.workers)}")
    print_line(f"Mode:     {', '.join(dump.tensor_debug_modes) or 'unknown'}")
    bad = dump.bad_tensors()
    if not bad:
        print_line(
            "No NaN or infinity was recorded."
            if dump.records_health
            else "The dump records no health, so it cannot tell."
        )
        return 0
    shown = "; --limit 0 shows all" * (len(bad[:limit]) < len(bad))
    print_line(f"Found:    {len(bad):,} bad tensor{'s' * (len(bad) > 1)}{shown}")
    for tensor in bad[:limit]:
        print_line()
        _print_traceback(tensor, all_frames)
    return FOUND
