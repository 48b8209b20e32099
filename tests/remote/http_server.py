"""An HTTP server on 127.0.0.1 that can lack what HTTP leaves optional."""

import contextlib
import http.server
import re
import threading


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self._answer()

    def do_GET(self):
        data = self._answer()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(data)

    def _answer(self):
        server, status = self.server, 200
        server.on_request(self)
        first = 0
        data, headers = server.files.get(self.path, (None, {}))
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if data is None:
            status, data = server.refusal, b""
        elif self.command == "HEAD" and server.head is not None:
            status, data = server.head or 200, b""
        elif asked and server.has_ranges:
            first, size = int(asked[1]), len(data)
            data = data[first : int(asked[2]) + 1][: server.longest_range]
            span = f"{first}-{first + len(data) - 1}" if data else "*"
            status, headers = (
                206 if data else 416,
                headers | {"Content-Range": f"bytes {span}/{size}"},
            )
        self.send_response(status)
        for header in (
            headers | ({"Content-Length": len(data)} if server.has_sizes else {})
        ).items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            with server.lock:
                server.sent_bytes += len(data)
                server.sent.append((self.path, first, first + len(data)))
        return data

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    has_ranges = has_sizes = True
    refusal = 403
    # The status of a HEAD that tells nothing; 0 is a success with no length.
    head = longest_range = None
    sent_bytes = 0
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.lock = {}, threading.Lock()
        # The path, start and end of each body.
        self.sent = []
        self.on_request = lambda request: None

    def put(self, path, data, headers=()):
        self.files[path] = data, dict(headers)
        return f"http://127.0.0.1:{self.server_port}{path}"


@contextlib.contextmanager
def running():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Overlap:
    """An `on_request` that holds each chosen request a while for another of its method."""

    def __init__(self, chosen=lambda request: True):
        # Those of which two were under way at once.
        self.methods, self._chosen = set(), chosen
        self._waiting, self._changed = [], threading.Condition()

    def __call__(self, request):
        if not self._chosen(request):
            return
        with self._changed:
            if request.command in self._waiting:
                self.methods.add(request.command)
                self._changed.notify_all()
            self._waiting.append(request.command)
            self._changed.wait_for(lambda: request.command in self.methods, timeout=0.5)
            self._waiting.remove(request.command)
