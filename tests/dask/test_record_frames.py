import gzip
import time
import warnings

import pytest
from dask.base import tokenize

import tfmsg
from records.framed import Event, example, frames, scalar_event
from tfmsg.dask import read_examples, read_scalars

from ..remote import http_server, s3_server
from .frames import assert_same, rows_of

pytestmark = pytest.mark.usefixtures("on_cluster")


@pytest.fixture
def shards(tmp_path):
    first = [example(id=[2**62 + 1], title=[b"a"], tokens=[1, 2], weight=None), example(id=[2])]
    last = [example(image=[b"\xff\x00"], title=[b"b"], tokens=[3], weight=[0.5])]
    (tmp_path / "train-0").write_bytes(frames(first))
    (tmp_path / "train-1").write_bytes(b"")
    (tmp_path / "train-2").write_bytes(gzip.compress(frames(last)))
    return tmp_path


def test_features_are_found_across_all_shards(shards):
    frame = read_examples(shards / "train-*")
    assert frame.npartitions == 3
    assert_same(frame, tfmsg.read_examples(shards / "train-*"))
    assert [row["image"] for row in rows_of(frame)] == [None, None, [b"\xff\x00"]]


def test_given_features_keep_exact_values_beside_nulls(shards):
    features = {"title": "string", "id": "int64", "image": "binary", "tokens": "int64[]"}
    assert rows_of(read_examples(shards, features)) == [
        {"title": "a", "id": 2**62 + 1, "image": None, "tokens": [1, 2]},
        {"title": None, "id": 2, "image": None, "tokens": None},
        {"title": "b", "id": None, "image": b"\xff\x00", "tokens": [3]},
    ]


def test_a_feature_that_is_not_used_is_not_decoded(shards):
    frame = read_examples(shards, {"tokens": "int64", "id": "int64"})
    assert frame.id.min().compute() == 2
    assert len(frame[[]].compute()) == 3
    with pytest.raises(tfmsg.DecodeError, match="tokens"):
        frame.tokens.sum().compute()


def test_a_feature_that_changes_kind_between_shards_is_named(shards):
    (shards / "train-3").write_bytes(frames([example(id=[b"text"])]))
    with pytest.raises(tfmsg.DecodeError, match=r"\bid\b"):
        read_examples(shards).compute()


@pytest.mark.parametrize(("pack", "count"), [(bytes, 3), (gzip.compress, 1)])
def test_one_large_file_is_split_if_it_is_plain(tmp_path, pack, count):
    data = pack(frames(example(id=[index]) for index in range(2000)))
    (tmp_path / "train").write_bytes(data)
    frame = read_examples(tmp_path, {"id": "int64"}, bytes_per_partition=len(data) // 3 + 1)
    lengths = frame.map_partitions(len).compute().tolist()
    assert len(lengths) == count and all(lengths)
    assert list(frame.id.compute()) == list(range(2000))


def test_a_bad_record_raises_or_is_skipped(tmp_path):
    data = frames(example(title=[title]) for title in (b"one", b"two", b"six"))
    (tmp_path / "train").write_bytes(data.replace(b"two", b"twn"))
    with pytest.raises(tfmsg.ChecksumError) as caught:
        read_examples(tmp_path, {"title": "string"}).compute()
    assert (caught.value.path, caught.value.record) == (str(tmp_path / "train"), 1)
    frame = read_examples(tmp_path, {"title": "string"}, on_error="skip")
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        assert frame.title.compute().tolist() == ["one", "six"]
        for _ in range(200):  # A worker's warning travels apart from its result.
            if losses := [one for one in warned if one.category is tfmsg.DataLossWarning]:
                break
            time.sleep(0.05)
    assert "record 1: the data's checksum fails" in str(losses[0].message)


def test_lists_come_back_from_parquet_with_arrows_types(tmp_path):
    from dask.dataframe import read_parquet

    pytest.importorskip("pyarrow", "19")  # Before it, pandas' name for the type always wins.
    (tmp_path / "train").write_bytes(frames([example(tokens=[1, 2])]))
    read_examples(tmp_path / "train").to_parquet(tmp_path / "out")
    frame = read_parquet(tmp_path / "out", dtype_backend="pyarrow")
    assert frame.tokens.compute().tolist() == [[1, 2]]


def test_a_split_file_that_changes_is_refused(tmp_path):
    (tmp_path / "train").write_bytes(frames([example(id=[1])] * 4))
    frame = read_examples(tmp_path, {"id": "int64"}, bytes_per_partition=50)
    (tmp_path / "train").write_bytes(frames([example(id=[2])] * 5))
    with pytest.raises(tfmsg.DecodeError, match="train.*changed"):
        frame.compute()


def test_a_file_of_the_same_size_and_time_is_new_work_by_its_tag():
    with http_server.running() as server:

        def holding(value):
            headers = {"ETag": f'"{value}"', "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
            url = server.put("/train", frames([example(id=[value])]), headers)
            return read_examples(url, {"id": "int64"})

        assert tokenize(holding(1)) == tokenize(holding(1)) != tokenize(holding(2))


def test_a_feature_with_a_nul_in_its_name_keeps_its_values(tmp_path):
    (tmp_path / "train").write_bytes(frames([example(**{"a\0b": [7]})]))
    assert rows_of(read_examples(tmp_path, {"a\0b": "int64"})) == [{"a\\0b": 7}]


def tensor_scalar(tag, step, value, *, is_first):
    """As TensorFlow 2 writes a scalar: only a tag's first event says that it is one."""
    made = Event(step=step, wall_time=1000.5 + step)
    entry = made.summary.value.add(tag=tag, tensor={"dtype": "DT_FLOAT", "float_val": [value]})
    if is_first:
        entry.metadata.plugin_data.plugin_name = "scalars"
    return made


def test_the_files_of_a_run_are_read_together(tmp_path):
    files = {
        "a/events.out.tfevents.1": [tensor_scalar("loss", 0, 1.0, is_first=True)],
        "a/events.out.tfevents.2": [tensor_scalar("loss", 1, 0.5, is_first=False)],
        "b/eval/events.out.tfevents.1": [
            scalar_event("loss", 2**60 + 1, 0.25),
            scalar_event("rate", 0, 2),
        ],
    }
    for name, events in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(frames(events))
    assert_same(read_scalars(tmp_path), tfmsg.read_scalars(tmp_path))
    frame = read_scalars(tmp_path, tag="l*")
    assert frame.npartitions == 2
    assert rows_of(frame[["value", "run", "step"]]) == [
        {"value": 1.0, "run": "a", "step": 0},
        {"value": 0.5, "run": "a", "step": 1},
        {"value": 0.25, "run": "b/eval", "step": 2**60 + 1},
    ]


def test_workers_read_records_from_s3(tmp_path):
    with s3_server.running(tmp_path) as s3:
        bucket = s3.new_bucket()
        for index in range(2):
            s3.put(f"{bucket}/train-{index}", frames([example(id=[index])]))
        s3.put(f"{bucket}/logs/a/events.out.tfevents.1", frames([scalar_event("loss", 3, 0.5)]))
        examples = read_examples(f"{bucket}/train-*", storage_options=s3.options)
        assert rows_of(examples) == [{"id": [0]}, {"id": [1]}]
        scalars = read_scalars(f"{bucket}/logs", storage_options=s3.options)
        assert rows_of(scalars[["run", "value"]]) == [{"run": "a", "value": 0.5}]
