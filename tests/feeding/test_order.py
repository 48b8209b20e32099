"""Epochs hold each record once, ranks have equally many batches, and a stream resumes exactly."""

import collections
import gzip
import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfmsg
from records.framed import COMPRESSORS, flipped

from .numbered import ID, frame, ids, numbered, permutation

seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)
counts = st.lists(st.integers(0, 40), min_size=1, max_size=4)
compressions = st.lists(st.sampled_from(list(COMPRESSORS)), min_size=1, max_size=3)
seeds = st.none() | st.integers(-(2**63), 2**63 - 1)
sizes = st.integers(1, 12)


@seeded
@given(counts, compressions, seeds, st.integers(1, 7), sizes, st.booleans())
def test_ranks_share_each_epoch_evenly(counts, compressions, seed, ranks, size, drops):
    source, total = tfmsg.RecordSource(numbered(counts, compressions)), sum(counts)
    options = {"batch_size": size, "seed": seed, "epochs": 2, "drop_remainder": drops}
    # The fewest batches that hold every record, which each need a record of their own.
    steps = total // (ranks * size) if drops else -(-total // (ranks * size))
    if steps * ranks > total:
        for rank in range(ranks):
            with pytest.raises(ValueError, match="too few"):
                tfmsg.batches(source, ID, shard=(rank, ranks), **options)
        return
    shares = [
        ids(tfmsg.batches(source, ID, shard=(rank, ranks), **options)) for rank in range(ranks)
    ]
    assert [len(share) for share in shares] == [2 * steps] * ranks
    for epoch in range(2):
        parts = [share[epoch * steps : (epoch + 1) * steps] for share in shares]
        seen = [number for part in parts for batch in part for number in batch]
        assert len(set(seen)) == len(seen) == (steps * ranks * size if drops else total)
        for part in parts:
            assert all(len(batch) == size for batch in (part if drops else part[:-2]))
            assert all(0 < len(batch) <= size for batch in part)
        if not drops:
            assert seen == (list(range(total)) if seed is None else permutation(total, seed, epoch))


@seeded
@given(counts, compressions, sizes, st.booleans(), st.integers(0, 3))
def test_without_a_seed_the_order_is_the_files(counts, compressions, size, drops, epochs):
    total = sum(counts)
    whole = [list(range(total)[start : start + size]) for start in range(0, total, size)]
    options = {"batch_size": size, "drop_remainder": drops, "epochs": epochs}
    stream = tfmsg.batches(numbered(counts, compressions), ID, **options)
    assert ids(stream) == [batch for batch in whole if len(batch) == size or not drops] * epochs
    assert next(stream, None) is None


@seeded
@given(counts, compressions, seeds, st.sampled_from([None, (0, 2), (2, 3)]), sizes, st.data())
def test_a_resumed_stream_goes_on_exactly(counts, compressions, seed, shard, size, data):
    files = numbered([*counts, 6], compressions)
    drops = data.draw(st.booleans()) or (size == 1 and shard is not None)
    options = {"batch_size": size, "seed": seed, "shard": shard, "drop_remainder": drops}
    features = ID | {"tokens": tfmsg.Padded("int32")}

    def listed(stream):
        return [{name: array.tolist() for name, array in batch.items()} for batch in stream]

    stream = tfmsg.batches(files, features, epochs=3, **options)
    whole, given = listed(tfmsg.batches(files, features, epochs=3, **options)), []
    for steps in data.draw(st.lists(st.integers(0, len(whole)), min_size=1, max_size=3)):
        given += listed(itertools.islice(stream, steps))
        state = json.loads(json.dumps(stream.state_dict()))
        stream = tfmsg.batches(tfmsg.RecordSource(files), features, epochs=3, **options)
        stream.load_state_dict(state)
        assert stream.state_dict() == state
    assert given + listed(stream) == whole


def test_a_large_shuffle_is_the_pinned_one_and_mixes_the_files():
    order = sum(ids(tfmsg.batches(numbered([3000, 2000]), ID, batch_size=500, seed=7)), [])
    assert order == permutation(5000, 7, 0)
    # A fair shuffle gives 200 in each cell, with a deviation of 11.
    cells = collections.Counter((turn // 1000, number // 1000) for turn, number in enumerate(order))
    assert len(cells) == 25 and all(150 < count < 250 for count in cells.values())
    assert sum(abs(a - b) == 1 for a, b in itertools.pairwise(order)) < 10


def test_every_order_of_a_few_records_is_as_likely():
    stream = tfmsg.batches(numbered([4]), ID, batch_size=4, seed=0, epochs=4800)
    orders = collections.Counter(map(tuple, ids(stream)))
    assert len(orders) == 24 and all(140 < count < 260 for count in orders.values())


@pytest.mark.parametrize("seed", [None, 3])
def test_endless_epochs_resume_at_once_however_far_they_are(seed):
    stream = tfmsg.batches(numbered([10]), ID, batch_size=5, seed=seed, epochs=None)
    assert len(ids(itertools.islice(stream, 101))) == 101
    stream.load_state_dict(stream.state_dict() | {"epoch": 10**15})
    order = list(range(10)) if seed is None else permutation(10, seed, 10**15)
    assert next(stream)["id"].tolist() == order[5:]


@pytest.mark.parametrize("seed", [None, 3])
def test_endless_epochs_of_no_batch_are_an_error_and_no_hang(seed):
    with pytest.raises(ValueError, match="too few"):
        options = {"seed": seed, "epochs": None, "drop_remainder": True}
        next(tfmsg.batches(numbered([4]), ID, batch_size=5, **options))


def test_a_resume_reads_nothing_before_its_position(stored):
    (data,) = numbered([5000])
    first = tfmsg.batches(stored(data), ID, batch_size=4500)
    next(first)
    second = tfmsg.batches(stored(flipped(data, 10_000), "moved"), ID, batch_size=4500)
    second.load_state_dict(first.state_dict())
    assert ids(second) == [list(range(4500, 5000))]


def test_a_stream_in_order_makes_no_index_and_no_copy(stored, monkeypatch):
    monkeypatch.setenv("TMPDIR", "/nonexistent")
    path = stored(gzip.compress(frame(1) * 100_000 + b"not a record"))
    stored(b"not an index", "data.idx")
    assert next(tfmsg.batches(path, ID, batch_size=2))["id"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 2}, "seed=1, not 2"),
        ({"seed": None}, "seed"),
        ({"batch_size": 3}, "batch_size"),
        ({"shard": (1, 2)}, "shard"),
        ({"epochs": 2}, "epochs"),
        ({"drop_remainder": True}, "drop_remainder"),
        ({"features": {"id": "int32"}}, "other features"),
        ({"source": numbered([20, 21])}, "other data"),
        ({"source": numbered([20, 20])[::-1]}, "other data"),
        ({"source": [numbered([20])[0], numbered([25, 20])[1]]}, "other data"),
    ],
)
def test_a_state_of_other_data_or_settings_is_refused(change, named):
    given = {"source": numbered([20, 20]), "features": ID, "batch_size": 4, "seed": 1}
    state = tfmsg.batches(**given).state_dict()
    with pytest.raises(ValueError, match=named):
        tfmsg.batches(**given | change).load_state_dict(state)


@pytest.mark.parametrize(
    ("seed", "change"),
    [
        (1, {"version": 2}),
        (1, {"batch": 11}),
        (1, {"batch": -1}),
        (1, {"epoch": "0"}),
        (None, {"last_record": [2, 0, 0]}),
        (None, {"last_record": 5}),
    ],
)
def test_a_damaged_state_is_refused_and_changes_nothing(seed, change):
    stream = tfmsg.batches(numbered([20, 20]), ID, batch_size=4, seed=seed)
    next(stream)
    for state in (stream.state_dict() | change, {}):
        with pytest.raises(ValueError, match="state"):
            stream.load_state_dict(state)
    assert len(ids(stream)) == 9
