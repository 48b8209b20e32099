"""Start-up time is a feature, so a job imports only what it needs."""

import subprocess
import sys
from pathlib import Path

SAMPLE = Path(__file__).parents[2] / "examples" / "sample.xplane.pb"


def imported_by(code):
    script = (
        f"import sys; before = set(sys.modules); {code};"
        "print(*set(sys.modules) - before, file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stderr.split())


def test_a_message_needs_no_slow_import():
    modules = imported_by(
        "import tfmsg; tfmsg.NodeDef.parse(tfmsg.NodeDef(name='a').to_builder().build().to_bytes())"
    )
    assert "tfmsg._native" in modules
    assert not modules & {"typing", "re", "rich"}


def test_top_as_json_needs_neither_rich_nor_the_other_commands():
    modules = imported_by(
        "from tfmsg._cli import main;"
        f"assert main(['top', '--format', 'json', '-n', '3', {str(SAMPLE)!r}]) == 0"
    )
    assert "tfmsg._traces.trace" in modules
    commands = [
        "debug",
        "diagnose",
        "diff",
        "efficiency",
        "files",
        "model",
        "ops",
        "records",
        "summary",
    ]
    packages = ["_inspect", "_models", "_records", "_report"]
    others = [f"tfmsg._cli.{name}" for name in commands] + [f"tfmsg.{name}" for name in packages]
    assert not modules & {"rich", "shutil", "datetime", *others}
