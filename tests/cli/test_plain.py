"""A plain command line is read without argparse, and exactly as argparse reads it."""

import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfmsg._cli import build_parser, plain, traces

SAMPLE = Path(__file__).parents[2] / "examples" / "sample.xplane.pb"
PARSER = build_parser()
COMMANDS = PARSER._subparsers._group_actions[0].choices
VALUES = ["a.pb", "b", "-", "--", "", "7", "-7", "json", "5ms", "a,b", "--form", "--limit=3", "-n3"]


@pytest.mark.parametrize("command", traces.DECLARATIONS)
@settings(max_examples=200, deadline=None, derandomize=True)
@given(data=st.data())
def test_what_it_reads_is_what_argparse_reads(command, data):
    flags = st.sampled_from(sorted(COMMANDS[command]._option_string_actions))
    values = st.sampled_from(VALUES)
    parts = st.lists(st.tuples(flags, values) | st.tuples(flags) | st.tuples(values), max_size=2)
    words = [word for part in [*data.draw(parts), ["t.pb"], *data.draw(parts)] for word in part]
    if (found := plain.parse(traces.DECLARATIONS[command], words)) is not None:
        assert vars(found) == vars(PARSER.parse_args([command, *words]))


def test_the_main_job_starts_without_the_slow_imports():
    script = (
        "import sys; before = set(sys.modules); from tfmsg._cli import main;"
        f"assert main(['top', '--format', 'json', '-n', '3', {str(SAMPLE)!r}]) == 0;"
        "sys.exit(' '.join((set(sys.modules) - before) & {'argparse', 're', 'typing'}) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
