"""`tfmsg debug`."""

import argparse
import itertools
import re
import warnings
from traceback import FrameSummary

from tfmsg._cli import options
from tfmsg._cli.options import command, flag, option
from tfmsg._cli.terminal import print_line, say
from tfmsg._models.debug_dump import open_dump
from tfmsg._models.debug_worker import BadTensor
from tfmsg._storage import locate

CANNOT_TELL, FOUND = 1, 3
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
    output = "an output" if tensor.output_slot is None else f"output {tensor.output_slot}"
    print_line(f"{tensor.op_type} ({where}): {output} has {_contents(tensor)}")


@command(
    option("path", help="the folder given to enable_dump_debug_info"),
    option("--run", help="only the workers with this run id (default: all)"),
    options.limit_option("how many bad tensors; 0 is all (default: 1)", default=1),
    flag("--all-frames", "show the frames of libraries too"),
    *options.LIMITS,
)
def debug(arguments: argparse.Namespace) -> int:
    """Find the first op that made a NaN or an infinity in a debug dump."""
    run, limit = arguments.run, arguments.limit or None
    with warnings.catch_warnings(action="ignore"):  # The dump's gaps are printed in their place.
        dump = open_dump(locate(arguments.path), run, options.limits(arguments), goes_on=True)
        bad, gaps = dump.bad_tensors(), dump.gaps
    for gap in gaps:
        say(gap)
    unread = [other for other in dump.runs if run not in (None, other)]
    print_line(f"Run:      {run or ', '.join(dump.runs)}")
    if unread:
        print_line(f"Not read: {', '.join(unread)}; without --run, all are")
    print_line(f"Workers:  {', '.join(dump.workers)}")
    print_line(f"Mode:     {', '.join(dump.tensor_debug_modes) or 'unknown'}")
    if not bad and gaps:
        print_line("The dump cannot tell whether there was a NaN or an infinity.")
        return CANNOT_TELL
    if not bad:
        print_line(f"No NaN or infinity was recorded{f' in run {run}' * bool(unread)}.")
        return 0
    shown = "; --limit 0 shows all" * (len(bad[:limit]) < len(bad))
    print_line(f"Found:    {len(bad):,} bad tensor{'s' * (len(bad) > 1)}{shown}")
    for tensor in bad[:limit]:
        print_line()
        if len(dump.workers) > 1:
            print_line(f"Worker:   {tensor.worker}")
        _print_traceback(tensor, arguments.all_frames)
    return FOUND
