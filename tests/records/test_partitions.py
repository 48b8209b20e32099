"""`Table.partitions` of Examples and scalars: pieces that pickle, and hold the rows once."""

import gzip
import pickle
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfmsg
from records.framed import Event, SequenceExample, example, flipped, frames, scalar_event
from remote import http_server


def sent(table, count):
    pieces = pickle.loads(pickle.dumps(table.partitions(count)))
    assert all(list(piece.schema.items()) == list(table.schema.items()) for piece in pieces)
    return [piece.to_pylist() for piece in pieces]


def ids(numbers):
    return frames(example(id=[number]) for number in numbers)


@settings(deadline=None)
@given(st.lists(st.tuples(st.integers(0, 30), st.booleans()), min_size=1), st.integers(1, 12))
def test_the_pieces_hold_each_row_in_order(tmp_path_factory, files, count):
    folder, total = tmp_path_factory.mktemp("data"), 0
    for index, (rows, is_packed) in enumerate(files):
        data = ids(range(total, total := total + rows))
        (folder / f"part-{index:03}").write_bytes(gzip.compress(data) if is_packed else data)
    pieces = sent(tfmsg.read_examples(folder, {"id": "int64"}), count)
    assert [row["id"] for rows in pieces for row in rows] == list(range(total))
    assert 1 <= len(pieces) <= 2 * count


@pytest.mark.parametrize(
    ("sizes", "count", "expected"),
    [
        ([120], 4, [30] * 4),
        ([10] * 12, 3, [40] * 3),
        ([60, 61], 4, [30, 30, 31, 30]),
        ([1, 1, 90, 1], 5, [2, 30, 30, 30, 1]),
    ],
)
def test_small_files_are_joined_and_large_ones_cut(stored, sizes, count, expected):
    paths = [stored(ids([1] * rows), f"part-{index}") for index, rows in enumerate(sizes)]
    assert list(map(len, sent(tfmsg.read_examples(paths), count))) == expected


def test_a_compressed_file_is_one_piece(stored):
    assert len(tfmsg.read_examples(stored(gzip.compress(ids(range(500))))).partitions(8)) == 1


def test_a_piece_has_the_columns_of_other_files_and_does_not_read_them(stored, tmp_path):
    paths = stored(frames([example(a=[1])]), "a"), stored(frames([example(b=[2])]), "b")
    found, given = (
        pickle.dumps(tfmsg.read_examples(paths, features).partitions(2)[1])
        for features in (None, {"a": "int64", "b": "int64"})
    )
    (tmp_path / "a").unlink()
    assert pickle.loads(found).to_pylist() == [{"a": None, "b": [2]}]
    assert pickle.loads(given).to_pylist() == [{"a": None, "b": 2}]


@pytest.mark.parametrize(("name", "column"), [("y", "y"), ("x", "feature_list_x"), ("\0", "\\0")])
def test_sequences_keep_their_feature_lists(stored, name, column):
    def sequence(number):
        made = SequenceExample(context=example(x=[number]).features)
        made.feature_lists.feature_list[name].feature.add().int64_list.value.append(-number)
        return made

    pieces = sent(tfmsg.read_sequence_examples(stored(frames(map(sequence, range(1, 7))))), 3)
    assert len(pieces) == 3
    assert sum(pieces, []) == [{"x": [n], column: [[-n]]} for n in range(1, 7)]


def test_a_shard_and_a_piece_are_not_divided_again(stored):
    path = stored(ids([1, 2, 3, 4]))
    shard = tfmsg.read_examples(path, {"id": "int64"}, shard=(1, 2))
    piece = tfmsg.read_examples(path, {"id": "int64"}).partitions(2)[1]
    assert sent(shard, 2) == sent(piece, 2) == [[{"id": 3}, {"id": 4}]]


def test_planning_fetches_only_a_files_head():
    with http_server.running() as server:
        url = server.put("/train", ids([1]) * 100_000)
        assert len(tfmsg.read_examples(url, {"id": "int64"}).partitions(16)) == 16
        assert server.sent_bytes < 20_000


def test_a_piece_is_tied_to_its_file(stored):
    [piece] = tfmsg.read_examples(stored(ids([1]))).partitions(1)
    data = pickle.dumps(piece)
    stored(ids([2]))
    with pytest.raises(tfmsg.DecodeError, match="changed"):
        pickle.loads(data).to_pylist()


def test_a_piece_skips_as_its_table_does(stored):
    data = ids([1, 2, 3, 4])
    table = tfmsg.read_examples(stored(flipped(data, len(data) - 6)), on_error="skip")
    first, second = table.partitions(2)
    with pytest.warns(tfmsg.DataLossWarning):
        assert first.to_pylist() + second.to_pylist() == [{"id": [n]} for n in (1, 2, 3)]
    assert (first.losses, [loss.record for loss in second.losses]) == ([], [3])


def test_a_run_stays_whole_so_that_a_restart_voids_its_points(stored, tmp_path):
    restart = Event(step=1, session_log={"status": "START"})
    stored(frames(scalar_event("loss", step, 9.0) for step in range(3)), "a/x.tfevents.1")
    stored(frames([restart, scalar_event("loss", 1, 2.0)]), "a/x.tfevents.2")
    stored(frames([scalar_event("loss", 5, 3.0), scalar_event("rate", 5, 1.0)]), "b/x.tfevents.1")
    pieces = sent(tfmsg.read_scalars(tmp_path, tag="loss"), 5)
    points = [[(row["run"], row["step"], row["value"]) for row in rows] for rows in pieces]
    assert points == [[("a", 0, 9.0), ("a", 1, 2.0)], [("b", 5, 3.0)]]


def test_a_piece_is_read_by_a_process_in_another_folder(stored, tmp_path, monkeypatch):
    stored(ids([1, 2]), "train")
    monkeypatch.chdir(tmp_path)
    piece = pickle.dumps(tfmsg.read_examples("train", {"id": "int64"}).partitions(2)[1])
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).to_pylist())"
    output = subprocess.check_output([sys.executable, "-c", script], input=piece, cwd="..")
    assert output.strip() == b"[{'id': 2}]"


def test_what_cannot_be_partitioned_says_why(stored):
    table = tfmsg.read_examples(stored(ids([1])))
    with pytest.raises(ValueError, match="count"):
        table.partitions(0)
    with pytest.raises(TypeError, match="partitions"):
        pickle.dumps(table)
    with pytest.raises(TypeError, match="paths and URLs"):
        tfmsg.read_examples(ids([1])).partitions(2)
    with pytest.raises(TypeError, match="events, stats"):
        tfmsg.open_trace(tfmsg.XSpace()).top().partitions(2)
