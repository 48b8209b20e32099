"""A run of many hosts needs few descriptors, and no request waits for all those before it."""

import gzip
import io
import os
import zipfile

import pytest

import tfmsg

from ..safety.children import linux_only, output_of
from ..trace.spaces import bytes_of, column, event
from .http_server import Overlap

HOSTS = 256


def host(number, padding_bytes=0):
    return bytes_of(event(f"on{number}", 0, number + 1, pad=bytes(padding_bytes)))


def published(http, files, folder="/run/"):
    for name, data in files.items():
        http.put(folder + name, data, {"ETag": "1"})
    page = "".join(f'<a href="{name}">.</a>' for name in files).encode()
    return http.put(folder, page, {"Content-Type": "text/html"}) + "*"


@linux_only
@pytest.mark.parametrize("form", ["local", "gzip", "http", "whole", "cache", "zip", "s3"])
def test_256_hosts_are_read_with_64_descriptors(tmp_path, http, request, form):
    # A copy of less than 1 MiB would stay in memory.
    padding_bytes = (1 << 20) * (form in ("gzip", "zip"))
    files = {f"h{number:03}.xplane.pb": host(number, padding_bytes) for number in range(HOSTS)}
    source, options = str(tmp_path), None
    if form in ("local", "gzip"):
        for name, data in files.items():
            (tmp_path / name).write_bytes(gzip.compress(data, 1) if form == "gzip" else data)
    elif form == "zip":
        with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, True, 1) as archive:
            for file in files.items():
                archive.writestr(*file)
        source = "zip://::" + http.put("/all.zip", packed.getvalue())
    elif form == "s3":
        s3, source = request.getfixturevalue("s3"), request.getfixturevalue("bucket")
        options = s3.options
        for name, data in files.items():
            s3.put(f"{source}/{name}", data)
    else:
        http.has_ranges = form != "whole"
        source = "simplecache::" * (form == "cache") + published(http, files)
    code = f"""
trace = tfmsg.open_trace({source!r}, storage_options={options}, threads=4)
for _ in range(2):
    rows = trace.top(group_by=["host", "name"]).to_pylist()
    print(sorted((row["host"], row["name"], row["total_ps"]) for row in rows))
"""
    expected = [(f"h{number:03}", f"on{number}", number + 1) for number in range(HOSTS)]
    assert output_of(tmp_path, code, RLIMIT_NOFILE=64) == f"{expected}\n" * 2


@pytest.mark.parametrize("change", ["replaced", "removed"])
def test_one_of_many_local_files_must_stay_where_it_is(tmp_path, change):
    for number in range(40):
        (tmp_path / f"h{number}.xplane.pb").write_bytes(host(1))
    trace, path = tfmsg.open_trace(tmp_path), tmp_path / "h7.xplane.pb"
    before = path.stat()
    (other := tmp_path / "other").write_bytes(host(2))
    os.utime(other, ns=(before.st_atime_ns, before.st_mtime_ns))
    other.replace(path) if change == "replaced" else path.unlink()
    raised = tfmsg.DecodeError if change == "replaced" else FileNotFoundError
    with pytest.raises(raised, match="h7.xplane.pb"):
        trace.top().to_pylist()


@pytest.mark.parametrize("as_list", [False, True], ids=["glob", "list"])
def test_hosts_are_asked_about_and_opened_several_at_once(http, as_list):
    files = {f"h{number}.xplane.pb": host(number) for number in range(12)}
    pattern = published(http, files)
    http.on_request = overlap = Overlap(lambda request: request.path.endswith(".pb"))
    trace = tfmsg.open_trace([pattern.replace("*", name) for name in files] if as_list else pattern)
    assert sorted(column(trace.top(), "total_ps")) == list(range(1, 13))
    assert overlap.methods == {"HEAD", "GET"}


@linux_only
def test_a_thread_that_outlives_the_main_one_opens_many_remote_hosts(tmp_path, http):
    pattern = published(http, {f"h{number}.xplane.pb": host(number) for number in range(12)})
    code = f"""
import threading
def late():
    threading.main_thread().join()
    print(len(tfmsg.open_trace({pattern!r}).hosts))
tfmsg.open_trace({pattern!r})
threading.Thread(target=late).start()
"""
    assert output_of(tmp_path, code) == "12\n"
