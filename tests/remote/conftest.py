import uuid

import fsspec
import pytest

from . import http_server, s3_server


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with s3_server.running(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def bucket(s3):
    return s3.new_bucket()


@pytest.fixture
def http():
    with http_server.running() as server:
        yield server


@pytest.fixture
def in_memory():
    """Stores bytes under a name in fsspec's memory, and gives their URL."""
    files, folder = fsspec.filesystem("memory"), uuid.uuid4().hex

    def put(name, data):
        files.pipe_file(f"/{folder}/{name}", data)
        return f"memory://{folder}/{name}"

    files.mkdir(f"/{folder}")
    yield put
    files.rm(f"/{folder}", recursive=True)
