"""moto's S3 server, in a process of its own on 127.0.0.1."""

import contextlib
import re
import subprocess
import sys
import time
import uuid

import fsspec


class Server:
    def __init__(self, endpoint, log):
        self.options = {"endpoint_url": endpoint, "key": "testing", "secret": "testing"}
        self._log = log
        self._files = fsspec.filesystem("s3", skip_instance_cache=True, **self.options)

    def new_bucket(self):
        url = f"s3://{uuid.uuid4().hex}"
        self._files.mkdir(url)
        return url

    def put(self, url, data):
        self._files.pipe_file(url, data)
        return url

    def public_url(self, url):
        """A signed HTTP address of the object."""
        return self._files.url(url)

    def downloads(self, url):
        """The status of each GET of the object so far, from the server's own log."""
        path = re.escape(url.removeprefix("s3:/"))
        return re.findall(rf'GET {path} HTTP[^"]*" (\d+)', self._log.read_text())


@contextlib.contextmanager
def running(folder):
    log = folder / "server.log"
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", "0"]
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as process:
        try:
            deadline = time.monotonic() + 120
            while not (address := re.search(r"(http://127\.0\.0\.1:\d+)\s", log.read_text())):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield Server(address[1], log)
        finally:
            process.kill()
