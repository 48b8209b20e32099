import pytest

import tfmsg._cli


@pytest.fixture
def command(capsys):
    """Runs the command in this process. Gives its exit status, output and error output."""

    def command(*arguments):
        return tfmsg._cli.main(list(map(str, arguments))), *capsys.readouterr()

    return command
