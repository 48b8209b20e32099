"""A web server and moto's S3 on 127.0.0.1, each with one file and a delay on every request."""

import contextlib
import http.server
import multiprocessing
import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

LATENCY_S = 0.05
_KEY = "trace.xplane.pb"

Count = Callable[[int], None]


class Store(NamedTuple):
    url: str
    options: dict[str, str]
    sent_bytes: Any


def _http(path: str, count: Count) -> Any:
    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_HEAD(self) -> tuple[int, int]:
            time.sleep(LATENCY_S)
            size = os.path.getsize(path)
            asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            start, end = (int(asked[1]), min(size, int(asked[2]) + 1)) if asked else (0, size)
            self.send_response(206 if asked else 200)
            if asked:
                self.send_header("Content-Range", f"bytes {start}-{end - 1}/{size}")
            self.send_header("Content-Length", str(end - start))
            self.send_header("ETag", '"1"')
            self.end_headers()
            return start, end - start

        def do_GET(self) -> None:
            start, size = self.do_HEAD()
            count(size)
            with open(path, "rb") as file, contextlib.suppress(ConnectionError):
                self.connection.sendfile(file, start, size)

        def log_message(self, *_: object) -> None:
            pass

    return http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)


def _s3(path: str, count: Count) -> Any:
    import logging

    from moto.core import DEFAULT_ACCOUNT_ID
    from moto.s3.models import s3_backends
    from moto.server import create_backend_app
    from werkzeug.serving import make_server

    backend = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
    backend.create_bucket("bucket", "us-east-1")
    backend.put_object("bucket", _KEY, Path(path).read_bytes())
    s3 = create_backend_app("s3")

    def delayed(environment: dict[str, Any], respond: Any) -> Iterator[bytes]:
        time.sleep(LATENCY_S)
        for part in s3(environment, respond):
            count(len(part))
            yield part

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    return make_server("127.0.0.1", 0, delayed, threaded=True)


def _serve(protocol: str, path: str, sent_bytes: Any, pipe: Any) -> None:
    def count(size_bytes: int) -> None:
        with sent_bytes.get_lock():
            sent_bytes.value += size_bytes

    server = {"http": _http, "s3": _s3}[protocol](path, count)
    pipe.send(server.server_port)
    server.serve_forever()


@contextlib.contextmanager
def serving(protocol: str, path: str) -> Iterator[Store]:
    context = multiprocessing.get_context("fork")
    sent_bytes, (ours, theirs) = context.Value("q"), context.Pipe()
    process = context.Process(target=_serve, args=(protocol, path, sent_bytes, theirs))
    process.start()
    theirs.close()
    try:
        address = f"http://127.0.0.1:{ours.recv()}"
        if protocol == "http":
            yield Store(f"{address}/{_KEY}", {}, sent_bytes)
        else:
            options = {"endpoint_url": address, "key": "testing", "secret": "testing"}
            yield Store(f"s3://bucket/{_KEY}", options, sent_bytes)
    finally:
        process.kill()
        process.join()
