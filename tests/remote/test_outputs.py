"""Outputs behind URLs."""

import subprocess
import sys
import tempfile

import fsspec
import pytest

import tfmsg
from records.framed import example, frames


def shard(*numbers):
    return frames(example(id=[number]) for number in numbers)


@pytest.fixture(autouse=True)
def no_temporary_file_stays(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    assert not list(folder.iterdir())


@pytest.fixture
def bucket(s3):
    """A new bucket's URL, and a function that gives what it holds."""
    url, files = s3.new_bucket(), fsspec.filesystem("s3", use_listings_cache=False, **s3.options)
    return url, lambda: {name.split("/", 1)[1]: files.cat_file(name) for name in files.find(url)}


def test_every_writer_of_records_reaches_s3(s3, bucket):
    (url, contents), options = bucket, {"storage_options": s3.options}
    tfmsg.write_examples({"id": [1]}, f"{url}/one", **options)
    tfmsg.write_sequence_examples({"id": [1, 2, 3]}, f"{url}/a/set", shards=2, **options)
    tfmsg.read_examples(shard(4), {"id": "int64"}).write(f"{url}/t.csv", **options)
    with tfmsg.RecordWriter(f"{url}/raw", **options) as writer:
        writer.write(b"x")
        assert "raw" not in contents()
    assert contents() == {
        "one": shard(1),
        "a/set-00000-of-00002": shard(1, 2),
        "a/set-00001-of-00002": shard(3),
        "t.csv": b"id\n4\n",
        "raw": frames([b"x"]),
    }


def test_a_failure_leaves_the_old_object_or_no_set(s3, bucket, monkeypatch):
    (url, contents), options = bucket, {"storage_options": s3.options}
    s3.put(f"{url}/x", shard(1))
    with pytest.raises(ValueError, match="null"):
        tfmsg.write_examples({"id": [[1], [None]]}, f"{url}/x", **options)
    with pytest.raises(ValueError, match="is an input"):
        tfmsg.write_examples(tfmsg.read_examples(f"{url}/x", **options), f"{url}/x", **options)
    tfmsg.write_examples({"id": [1, 2, 3]}, f"{url}/x", shards=3, **options)
    files = fsspec.filesystem("s3", **s3.options)
    put = files.put_file
    monkeypatch.setattr(files, "put_file", lambda a, b: 1 / 0 if "00001" in b else put(a, b))
    with pytest.raises(OSError, match="x-00001-of-00003"):
        tfmsg.write_examples({"id": [4, 5, 6]}, f"{url}/x", shards=3, **options)
    assert contents() == {"x": shard(1)}


def test_a_missing_bucket_is_named(s3):
    with pytest.raises(FileNotFoundError, match="s3://absent/x"):
        tfmsg.write_examples({"id": [1]}, "s3://absent/x", storage_options=s3.options)


def test_a_writer_that_is_open_at_exit_says_so_and_does_not_hang(s3, bucket):
    script = f"import tfmsg; w = tfmsg.RecordWriter('{bucket[0]}/x', storage_options={s3.options})"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert b"still open when Python exited" in done.stderr
    assert bucket[1]() == {}


def test_a_file_url_is_a_path(tmp_path):
    tfmsg.write_examples({"id": [1]}, url := f"file://{tmp_path.as_posix()}/x")
    with pytest.raises(ValueError, match="is the input"):
        tfmsg.write_examples(tfmsg.read_examples(tmp_path / "x"), url)
    assert (tmp_path / "x").read_bytes() == shard(1)


def test_a_message_is_written_to_a_url_and_its_error_shows_no_password(in_memory):
    url = in_memory("node.pb", b"old")
    tfmsg.NodeDef(name="a").write(url)
    assert fsspec.filesystem("memory").cat_file(url) == b"\x0a\x01a"
    with pytest.raises(ValueError, match="unknown") as caught:
        tfmsg.NodeDef.parse(b"\xf8\x01\x01").write("memory://me:secret@host/node.json")
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("url", ["zip://x::memory://a.zip", "simplecache::memory://x"])
def test_an_archive_or_a_cache_is_no_output(url):
    with pytest.raises(ValueError, match="a store's URL"):
        tfmsg.write_examples({"id": [1]}, url)
