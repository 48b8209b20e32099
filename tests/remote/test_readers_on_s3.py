import gzip
import io
import multiprocessing
import subprocess
import sys
import zipfile

import pytest

import tfmsg
from oracle import google_class
from records.framed import example, frames, scalar_event

from ..trace.spaces import SAMPLE, column

READERS = [
    "open_trace",
    "read_records",
    "read_examples",
    "read_sequence_examples",
    "read_scalars",
]


def test_a_message_is_read_in_the_format_of_its_name(s3, bucket):
    binary = google_class("tensorflow.AssetFileDef")(filename="v.txt").SerializeToString()
    files = {"a.pb": binary, "a.pb.gz": gzip.compress(binary), "a.pbtxt": b'filename: "v.txt"'}
    for name, data in files.items():
        url = s3.put(f"{bucket}/{name}", data)
        assert tfmsg.AssetFileDef.read(url, storage_options=s3.options).filename == "v.txt"


@pytest.mark.parametrize("ending", ["/*", "", "/"], ids=["glob", "directory", "slash"])
def test_records_come_from_plain_compressed_and_empty_shards(s3, bucket, ending):
    s3.put(f"{bucket}/data/0", frames([b"a", b"b"]))
    s3.put(f"{bucket}/data/1", b"")
    s3.put(f"{bucket}/data/2", gzip.compress(frames([b"c"])))
    s3.put(f"{bucket}/database/0", frames([b"not ours"]))
    records = tfmsg.read_records(f"{bucket}/data{ending}", storage_options=s3.options)
    assert list(records) == [b"a", b"b", b"c"]


def test_the_shards_of_one_object_are_disjoint_and_complete(s3, bucket):
    records = [b"%d" % index * 50 for index in range(300)]
    url = s3.put(f"{bucket}/one", frames(records))
    shards = [
        list(tfmsg.read_records(url, shard=(index, 3), storage_options=s3.options))
        for index in range(3)
    ]
    assert all(shards)
    assert sum(shards, []) == records


def test_examples_are_read_by_other_consumers_too(s3, bucket):
    import duckdb
    import polars

    url = s3.put(f"{bucket}/train", frames(example(label=[index]) for index in range(100)))
    examples = tfmsg.read_examples(url, storage_options=s3.options)
    assert column(examples, "label") == [[index] for index in range(100)]
    assert polars.DataFrame(examples).height == 100
    assert duckdb.sql("select sum(label[1]) from examples").fetchall() == [(4950,)]


def test_sequence_examples_are_read(s3, bucket):
    clip = google_class("tensorflow.SequenceExample")()
    clip.feature_lists.feature_list["frames"].feature.add().int64_list.value.extend([1, 2])
    url = s3.put(f"{bucket}/clips", frames([clip.SerializeToString()]))
    table = tfmsg.read_sequence_examples(url, storage_options=s3.options)
    assert table.to_pylist() == [{"frames": [[1, 2]]}]


def test_scalars_take_their_runs_from_a_remote_directory(s3, bucket):
    s3.put(f"{bucket}/logs/a/eval/events.out.tfevents.1", frames([scalar_event("loss", 1, 0.5)]))
    s3.put(f"{bucket}/logs/b/events.out.tfevents.1", frames([scalar_event("loss", 2, 0.25)]))
    rows = tfmsg.read_scalars(f"{bucket}/logs", storage_options=s3.options).to_pylist()
    assert [(row["run"], row["value"]) for row in rows] == [("a/eval", 0.5), ("b", 0.25)]


def test_a_flipped_bit_names_the_url_and_the_record(s3, bucket):
    url = s3.put(f"{bucket}/bad", frames([b"good", b"even"]).replace(b"even", b"eveo"))
    with pytest.raises(tfmsg.ChecksumError) as caught:
        list(tfmsg.read_records(url, storage_options=s3.options))
    assert (caught.value.path, caught.value.record) == (url, 1)


@pytest.mark.parametrize("name", ["absent", "absent-*"])
@pytest.mark.parametrize("reader", READERS)
def test_a_missing_object_is_named(s3, bucket, reader, name):
    with pytest.raises(FileNotFoundError) as caught:
        getattr(tfmsg, reader)(f"{bucket}/{name}", storage_options=s3.options)
    assert caught.value.filename == f"{bucket}/{name}"


def test_a_chained_url_reads_inside_an_archive(s3, bucket):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("data/0.tfrecord", frames([b"a"]))
        archive.writestr("data/1.tfrecord", frames([b"b"]))
    url = s3.put(f"{bucket}/all.zip", data.getvalue())
    records = tfmsg.read_records(f"zip://data/*::{url}", storage_options={"s3": s3.options})
    assert list(records) == [b"a", b"b"]


def test_the_question_mark_of_a_signed_http_url_is_no_glob(s3, bucket):
    url = s3.public_url(s3.put(f"{bucket}/train", frames([b"a", b"b"])))
    assert url.startswith("http://127.0.0.1:") and "?" in url
    assert list(tfmsg.read_records(url)) == [b"a", b"b"]


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_a_forked_child_reads_what_its_parent_opened_and_opens_its_own(s3, bucket):
    url = s3.put(f"{bucket}/train", frames([example(label=[7])]))
    table = tfmsg.read_examples(url, {"label": "int64"}, storage_options=s3.options)
    assert table.to_pylist() == [{"label": 7}]
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def read():
        own = tfmsg.read_examples(f"{bucket}/tr*", storage_options=s3.options)
        sender.send([table.to_pylist(), own.to_pylist()])

    child = context.Process(target=read)
    child.start()
    sender.close()
    try:
        assert receiver.poll(60)
        assert receiver.recv() == [[{"label": 7}], [{"label": [7]}]]
    finally:
        child.kill()
        child.join()
    assert table.to_pylist() == [{"label": 7}]


def test_local_reads_need_no_fsspec_and_a_url_names_the_extra():
    script = """
import sys
sys.modules["fsspec"] = None
import tfmsg
print(*tfmsg.open_trace(sys.argv[1]).hosts)
tfmsg.open_trace("memory://a.xplane.pb")
"""
    command = [sys.executable, "-c", script, SAMPLE.parent]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == "sample\n"
    assert done.stderr.endswith("ImportError: this needs fsspec: pip install 'tfmsg[remote]'\n")
