"""Checks that run beside PyTorch, Grain, ArrayRecord and tfrecord, in their own environment.

Run as `python frameworks_side.py CHECK [ARGUMENT]`, in an empty folder.
"""

import multiprocessing
import random
import subprocess
import sys
from pathlib import Path

import tfmsg

COUNT = 103


def written(path, numbers):
    with tfmsg.RecordWriter(path) as writer:
        for number in numbers:
            feature = {"id": {"int64_list": {"value": [number]}}}
            writer.write(tfmsg.Example(features={"feature": feature}))
    return path


def written_as_array_record(path, records, options):
    from array_record.python.array_record_module import ArrayRecordWriter

    writer = ArrayRecordWriter(path, options)
    for record in records:
        writer.write(record)
    writer.close()
    return path


def mixed_source():
    """Records 0 to COUNT, in a plain, a compressed and an ArrayRecord file."""
    last = tfmsg.read_records(written("scratch", range(70, COUNT)))
    third = written_as_array_record("c", last, "group_size:8")
    return tfmsg.RecordSource([written("a", range(40)), written("b.gz", range(40, 70)), third])


def ids_of(records):
    return [row["id"] for row in tfmsg.parse_examples(list(records), {"id": "int64"}).to_pylist()]


def id_of(record):
    return ids_of([record])[0]


def pytorch(start_method):
    from torch.utils.data import DataLoader, DistributedSampler

    source, seen = mixed_source(), []
    source[0]  # The parent has used it.
    for rank in range(2):
        sampler = DistributedSampler(source, num_replicas=2, rank=rank, seed=1)
        options = {"num_workers": 2, "multiprocessing_context": start_method, "collate_fn": ids_of}
        given = [id for batch in DataLoader(source, 10, sampler=sampler, **options) for id in batch]
        assert given == list(sampler)
        seen += given
    assert set(seen) == set(range(COUNT))


_inherited = []


def _inherited_dataset_as_list(_):
    return list(_inherited[0])


def grain(start_method):
    import grain

    source = mixed_source()
    dataset = grain.MapDataset.source(source).shuffle(seed=0).map(id_of)
    expected = list(grain.MapDataset.range(COUNT).shuffle(seed=0))
    assert list(dataset) == list(dataset.to_iter_dataset()) == expected
    assert [id for batch in dataset.batch(10) for id in batch] == expected
    if start_method == "fork":  # Grain's own workers are always spawned.
        _inherited.append(dataset)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map(_inherited_dataset_as_list, range(2)) == [expected] * 2
        return
    workers = grain.MultiprocessingOptions(num_workers=2)
    assert list(dataset.to_iter_dataset().mp_prefetch(workers)) == expected

    def loaded(source):
        sampler = grain.samplers.IndexSampler(COUNT, shuffle=True, num_epochs=1, seed=0)
        return iter(grain.DataLoader(data_source=source, sampler=sampler))

    # A checkpoint is taken only by a source with the same repr.
    first, second = loaded(source), loaded(tfmsg.RecordSource(["a", "b.gz", "c"]))
    given = [next(first) for _ in range(30)]
    second.set_state(first.get_state())
    assert sorted(ids_of(given + list(second))) == list(range(COUNT))


def array_record():
    from array_record.python.array_record_data_source import ArrayRecordDataSource

    numbers = random.Random(0)
    sizes = [0, 1, 30, 400, 400, 3000]
    mixed = [numbers.randbytes(numbers.choice(sizes)) for _ in range(700)] + [bytes(200_000)]
    for compression in ("uncompressed", "zstd:3", "zstd:19", "brotli:6", "snappy"):
        for layout in ("1", "2", "7,pad_to_block_boundary", "701", "65536"):
            for records in (mixed, [b""] * 1500, [b"one"], []):
                path = written_as_array_record("a", records, f"group_size:{layout},{compression}")
                theirs, ours = ArrayRecordDataSource([path]), tfmsg.RecordSource(path)
                assert len(ours) == len(theirs)
                assert list(ours) == list(tfmsg.read_records(path)) == records
                shards = [tfmsg.read_records(path, shard=(index, 3)) for index in range(3)]
                assert [record for shard in shards for record in shard] == records
                picks = numbers.choices(range(len(records)), k=20) if records else []
                assert [ours[pick] for pick in picks] == [theirs[pick] for pick in picks]


PEAK = """
import re, sys, tfmsg
from pathlib import Path
def memory(name):
    return 1024 * int(re.search(name + r":\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
tfmsg.RecordSource(sys.argv[1])
before = memory("VmRSS")
count = len(tfmsg.RecordSource(sys.argv[2]))
print((memory("VmHWM") - before) / count)
"""


def footer_memory():
    for compression in ("uncompressed", "zstd:3"):
        small, large = (
            written_as_array_record(str(count), [b""] * count, f"group_size:1,{compression}")
            for count in (10, 1_000_000)
        )
        peak = float(subprocess.check_output([sys.executable, "-c", PEAK, small, large]))
        assert peak <= 24, (compression, peak)


def tfrecord():
    from tfrecord.reader import tfrecord_loader
    from tfrecord.tools.tfrecord2idx import create_indices

    path = written("a.tfrecord", range(0, 100 * COUNT, 100))
    create_indices(".")
    theirs = Path("a.tfindex").read_bytes()
    assert ids_of(tfmsg.RecordSource(path)) == list(range(0, 100 * COUNT, 100))
    Path("a.tfindex").write_bytes(b"".join(theirs.splitlines(keepends=True)[:-1]))
    try:
        tfmsg.RecordSource(path)
    except tfmsg.DecodeError as error:
        assert "a.tfindex" in str(error)
    else:
        raise AssertionError("their index was not read")
    subprocess.run([sys.executable, "-m", "tfmsg", "index", path], check=True)
    assert Path("a.tfrecord.idx").read_bytes() == theirs
    shards = [tfrecord_loader(path, f"{path}.idx", {"id": "int"}, (index, 3)) for index in range(3)]
    found = [int(row["id"][0]) for shard in shards for row in shard]
    assert found == ids_of(tfmsg.RecordSource(path))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
