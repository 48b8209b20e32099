"""Lists the public surface, a line for each name, parameter and flag.

After adding to it, run `python tests/compatibility/surface.py` to pin the additions.
"""

import inspect
from pathlib import Path

import tfmsg
import tfmsg.dask
from tfmsg._cli import build_parser

PINNED = Path(__file__).with_name("surface.txt")
CONSTRUCTED = (tfmsg.Limits, tfmsg.RecordWriter, tfmsg.RecordSource, tfmsg.Fixed, tfmsg.Padded)


def _callable(name, function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return
    for position, parameter in enumerate(parameters):
        place = "" if parameter.kind >= parameter.VAR_POSITIONAL else f"{position}: "
        if parameter.name != "self":
            yield f"{name}({place}{parameter.replace(annotation=parameter.empty)})"


def _exported(name, value):
    yield name
    if inspect.isroutine(value) or value in CONSTRUCTED:
        yield from _callable(name, value)
    if inspect.isclass(value):
        for member in dir(value):
            if not member.startswith("_") and not any(
                hasattr(base, member) for base in (Exception, tuple)
            ):
                yield from _exported(f"{name}.{member}", getattr(value, member))


def surface():
    lines = []
    for name in dir(tfmsg):
        value = getattr(tfmsg, name)
        is_generated = getattr(value, "__module__", "").startswith("tfmsg.protos")
        if not name.startswith("_") and not is_generated:
            lines += _exported(name, value)
    for name in ("read_trace_events", "read_examples", "read_scalars"):
        lines += _exported(f"dask.{name}", getattr(tfmsg.dask, name))
    for command, parser in build_parser()._subparsers._group_actions[0].choices.items():
        lines += [f"tfmsg {command} {flag}" for flag in parser._option_string_actions]
    return set(lines)


if __name__ == "__main__":
    PINNED.write_text("\n".join(sorted(surface())) + "\n")
