"""Whatever HTTP and the stores allow as a reply gives the file's own bytes, or a true error."""

import gzip
import io
import os
import tarfile
import threading
import zlib

import aiohttp
import fsspec
import pytest

import tfmsg
import tfmsg.dask
from records.framed import frames
from tfmsg._storage import locate

from ..storage.files import ids, ids_in, log, trace
from .test_url_forms import zipped

VALUES = list(range(400))


@pytest.mark.parametrize("status", [401, 403, 404, 410, 429, 500, 503])
def test_only_404_and_410_mean_a_missing_file(http, status):
    http.refusal = status
    with pytest.raises(OSError, match=f"{status}|No such file") as caught:
        tfmsg.read_records(http.put("/other", b"").replace("other", "train"))
    assert isinstance(caught.value, FileNotFoundError) == (status in (404, 410))


def test_a_signed_url_goes_as_it_was_given(http):
    assert ids_in(http.put("/date%3D2026/a?who=me%40example.com%2F1&sig=a%2Bb::c", ids(1))) == [1]


def test_a_request_is_limited_by_its_silence_and_not_by_its_length(http):
    url, answer = http.put("/train", ids(1)), threading.Event()
    location = locate(url)
    assert location.exists
    timeout = location._filesystem()._session.timeout
    assert (timeout.total, timeout.sock_read) == (None, 300)
    http.on_request = lambda request: answer.wait(60)
    options = {"client_kwargs": {"timeout": aiohttp.ClientTimeout(sock_read=0.05)}}
    with pytest.raises(TimeoutError, match="did not answer in time.*/train"):
        tfmsg.read_records(url, storage_options=options)
    answer.set()


def test_a_short_range_is_continued(http):
    http.longest_range = 1000
    assert ids_in(http.put("/train", ids(*VALUES))) == VALUES


@pytest.mark.parametrize("head", [403, 405, 0])
@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_head_that_is_refused_or_says_0_does_not_count(http, head, has_ranges):
    http.head, http.has_ranges = head, has_ranges
    assert ids_in(http.put("/train", data := ids(*VALUES))) == VALUES
    assert http.sent_bytes <= 2 * len(data)


def test_an_empty_file_is_empty(http):
    assert ids_in(http.put("/train", b"")) == []


def test_a_body_that_is_always_encoded_is_inflated(http):
    url = http.put("/train", gzip.compress(ids(*VALUES)), {"Content-Encoding": "gzip"})
    assert ids_in(url, compression="none") == VALUES


def test_a_store_that_inflates_what_it_sends_loses_no_point():
    stored = gzip.compress(log(*VALUES))

    class Transcoding(fsspec.AbstractFileSystem):
        protocol, cachable = "transcoding", False

        def info(self, path, **_):
            return {"name": path, "type": "file", "size": len(stored), "contentEncoding": "gzip"}

        def cat_file(self, path, start=None, end=None, **_):
            return zlib.decompressobj(31).decompress(stored[start:end])

    fsspec.register_implementation("transcoding", Transcoding, clobber=True)
    assert len(tfmsg.read_scalars("transcoding://b/a.tfevents.1").to_pylist()) == len(VALUES)


@pytest.mark.parametrize("name", ["all.zip", "all.tar", "all.tar.gz"])
@pytest.mark.parametrize("as_list", [False, True])
def test_an_archive_is_fetched_once(http, name, as_list):
    records = {f"d/train-{index:02}": os.urandom(500) for index in range(20)}
    files, packed = {path: frames([record]) for path, record in records.items()}, io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz" if "gz" in name else "w") as tar:
        for path, data in files.items():
            (member := tarfile.TarInfo(path)).size = len(data)
            tar.addfile(member, io.BytesIO(data))
    archive = zipped(files) if "zip" in name else packed.getvalue()
    url = f"{name.split('.')[1]}://{{}}::{http.put(f'/{name}', archive)}"
    source = list(map(url.format, files)) if as_list else url.format("d/train-*")
    assert list(tfmsg.read_records(source)) == list(records.values())
    assert http.sent_bytes == len(archive)


@pytest.mark.parametrize("headers", [{"ETag": "{}"}, {}], ids=["tagged", "no version"])
def test_neither_a_cache_nor_dask_keeps_a_replaced_file(http, tmp_path, headers):
    options = {"storage_options": {"cache_storage": str(tmp_path)}}
    for value, name in enumerate(["old", "new"], 1):
        tags = {header: text.format(value) for header, text in headers.items()}
        assert ids_in("filecache::" + http.put("/train", ids(value), tags), **options) == [value]
        frame = tfmsg.dask.read_trace_events(http.put("/t.xplane.pb", trace(name), tags))
        assert frame.name.compute().tolist() == [name]
    assert len([path for path in tmp_path.rglob("*") if path.is_file()]) == len(headers)


def test_a_glob_matches_the_links_of_an_index_page(http):
    page = b'<a href="../">up</a> <a href="?C=N">name</a> <a href="a-1">1</a> <a href="a-2">2</a>'
    http.put("/d/a-1", ids(1)), http.put("/d/a-2", ids(2))
    assert ids_in(http.put("/d/", page, {"Content-Type": "text/html"}) + "a-*") == [1, 2]


def test_an_encoded_body_that_inflates_without_measure_is_refused(http):
    pytest.importorskip("aiohttp", "3.13")
    url = http.put("/train", gzip.compress(bytes(300 << 20), 1), {"Content-Encoding": "gzip"})
    with pytest.raises(tfmsg.LimitError, match="/train: it inflates past"):
        tfmsg.read_records(url)


def test_threads_that_meet_a_server_with_no_ranges_fetch_the_file_once(http):
    http.has_ranges = False
    source = locate(http.put("/train", data := os.urandom(9 << 20))).open().cached()
    source.prefetch([(0, len(data))])
    assert (source.read(0, len(data)), http.sent_bytes) == (data, len(data))
