"""Files on a web server, through the session of fsspec's HTTP filesystem.

Requests are made here because that filesystem calls every failure a missing file, and does not
tell a reply's status or headers.
"""

import contextlib
import email.utils
import errno
import re
import urllib.parse
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

from tfmsg import _native
from tfmsg._extras import need
from tfmsg._storage.location import Location, Status
from tfmsg._storage.remote import Remote, refuse_bomb

_VERSION_HEADERS = ("ETag", "Digest", "Content-MD5", "Last-Modified")
_ERRORS = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 410: errno.ENOENT}
_PARTIAL, _PAST_THE_END = 206, 416
_LEGAL_IN_URL = "!#$%&'()*+,/:;=?@[]~"
_TAKEN_BYTES = 2 << 20
# As the default of `max_decompressed_bytes`.
_GREATEST_RATIO = 200


class _Reply:
    """A reply whose head has come. Its connection goes back once nothing holds this."""

    def __init__(self, reply: Any, loop: Any, name: str) -> None:
        self._body, self._loop, self._name, self._rest = reply.content, loop, name, b""
        weakref.finalize(self, loop.call_soon_threadsafe, reply.release)
        self.code, self.headers, size_bytes = reply.status, reply.headers, reply.content_length
        self.is_encoded = self.headers.get("Content-Encoding", "") not in ("", "identity")
        if self.code in (_PARTIAL, _PAST_THE_END):
            total = self.headers.get("Content-Range", "").rpartition("/")[2]
            size_bytes = int(total) if total.isdecimal() else None
        marks = ((key, self.headers[key]) for key in _VERSION_HEADERS if key in self.headers)
        changed = email.utils.parsedate_tz(self.headers.get("Last-Modified"))
        changed_s = email.utils.mktime_tz(changed) if changed else 0
        size_bytes = None if self.is_encoded else size_bytes
        self.status = Status("file", size_bytes, next(marks, None), changed_s)

    def read(self, size: int) -> bytes:
        return b"".join(self.parts(size))

    def parts(self, size: int) -> Iterator[bytes]:
        """As they came. To join them would copy each byte, into memory that is slow to touch."""
        sync = need("fsspec.asyn", "remote").sync
        while size and (parts := sync(self._loop, self._take, min(size, _TAKEN_BYTES))):
            # aiohttp inflates an encoded body, and counts the bytes as sent from version 3.13 on.
            sent_bytes = getattr(self._body, "total_raw_bytes", self._body.total_bytes)
            refuse_bomb(self._name, self._body.total_bytes, _GREATEST_RATIO * sent_bytes)
            size -= sum(map(len, parts))
            yield from parts

    async def _take(self, size: int) -> list[bytes]:
        """So many bytes, or fewer at the end."""
        parts = []
        while size and (self._rest or not self._body.at_eof()):
            part = self._rest or (await self._body.readchunk())[0]
            parts.append(part[:size])
            self._rest, size = part[size:], size - len(parts[-1])
        return list(filter(None, parts))


class Http(Remote):
    _streams = True

    def __init__(self, protocol: str, path: str, options: Mapping[str, Any]) -> None:
        path, mark, query = path.partition("?")
        super().__init__(f"{protocol}://", path, mark + query, ())
        # A signature covers a URL as it is spelled, and so does that of a redirect.
        given = {**options.get(protocol, {}), **options}
        given.pop(protocol, None)
        session = {"requote_redirect_url": False, **given.get("client_kwargs", {})}
        self._options = {"encoded": bool(query), **given, "client_kwargs": session}

    def _filesystem(self) -> Any:
        # aiohttp would end any request after five minutes, however steadily its bytes come.
        timeout = need("aiohttp", "remote").ClientTimeout(sock_connect=30, sock_read=300)
        session = {"timeout": timeout, **self._options["client_kwargs"]}
        options = {**self._options, "client_kwargs": session}
        return need("fsspec", "remote").filesystem("http", **options)

    def _request(self, method: str, span: tuple[int, int] | None = None) -> _Reply:
        filesystem, url = self._filesystem(), self._url
        if filesystem.encoded:
            url = urllib.parse.quote(url, safe=_LEGAL_IN_URL)
        headers = {**filesystem.kwargs.get("headers", {}), "Accept-Encoding": "identity"}
        if span:
            headers["Range"] = f"bytes={span[0]}-{span[1] - 1}"

        async def send() -> Any:
            session = await filesystem.set_session()
            options = {**filesystem.kwargs, "headers": headers}
            return await session.request(method, filesystem.encode_url(url), **options)

        sent = need("fsspec.asyn", "remote").sync(filesystem.loop, send)
        reply = _Reply(sent, filesystem.loop, self.name)
        if reply.code >= 300 and not (span and reply.code == _PAST_THE_END):
            cause = f"HTTP {reply.code} {sent.reason}"
            raise OSError(_ERRORS.get(reply.code, errno.EIO), cause, self.name)
        return reply

    def describe(self) -> Status:
        if "*" in self.given_path and not self._after:
            return Status("missing")  # A glob, for which a server would only have an error.
        with contextlib.suppress(OSError), self._naming():
            if (status := self._request("HEAD").status).size_bytes:
                return status
        # A URL can be signed for GET alone, and some servers give every HEAD a length of 0.
        with contextlib.suppress(FileNotFoundError), self._naming():
            return self._request("GET", (0, 1)).status
        return Status("missing")

    def _checked(self, reply: _Reply, may_grow: bool) -> _Reply:
        """A reply need not repeat all that the first one told."""
        now, then = reply.status, self.status
        is_told = None not in (now.size_bytes, then.size_bytes)
        version = then.version
        if isinstance(version, tuple) and not reply.is_encoded:
            version = version[0], reply.headers.get(*version)
        self._check(Status("file", (now if is_told else then).size_bytes, version), may_grow)
        return reply

    def _fetch(self, start: int, end: int, may_grow: bool) -> Iterator[bytes] | None:
        if (reply := self._request("GET", (start, end))).is_encoded:
            return None
        if self._checked(reply, may_grow).code == _PAST_THE_END:
            raise self._changed()
        if reply.code != _PARTIAL:
            with self._lock():
                self._spool = self._spool or _native.Source.from_file(reply, self.name)
            return None
        first = re.search(r"\d+", reply.headers.get("Content-Range", str(start)))
        if first is None or int(first[0]) > start:
            return None
        for _ in reply.parts(start - int(first[0])):
            pass
        return reply.parts(end - start)

    def _fetch_whole(self, may_grow: bool) -> _native.Source:
        return _native.Source.from_file(self._checked(self._request("GET"), may_grow), self.name)

    def entries(self) -> dict[str, Location]:
        """The links of an index page."""
        root = self._before + self.given_path.rstrip("/") + "/"
        with self._naming():
            try:
                links = self._filesystem().ls(root, detail=False)
            except FileNotFoundError:
                return {}
        entries: dict[str, Location] = {}
        for link in sorted(link.removeprefix(root) for link in links):
            if re.fullmatch(r"[^/?#]+/?", link) and link.strip("./"):
                entry = entries[link.rstrip("/")] = self.join(link.rstrip("/"))
                entry.is_listed_as_folder = link.endswith("/")
        return entries
