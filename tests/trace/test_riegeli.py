"""A `.xplane.riegeli` trace has the events that its records have, each read by itself."""

import gzip
import importlib.util
import json
import random
import subprocess
import sys
from collections import Counter

import pytest

import tfmsg

from ..cli.conftest import run  # noqa: F401
from .reference import GoogleSpace, Reference
from .riegeli import BLOCK, COMPRESSIONS, chunk, chunks_of, laid_out, riegeli_of, simple_chunk
from .spaces import EPOCH_NS, SAMPLE, add_plane, add_stat, aggregated, column, event, line, space_of

ASK_XPROF = """
import sys
from xprof.convert.raw_to_tool_data import xspace_to_tool_data
for path in sys.argv[1:]:
    open(path + ".json", "w").write(xspace_to_tool_data([path], "trace_viewer", {})[0])
"""


def record(step, timestamp_ns, *names, start_time_ns=EPOCH_NS):
    """Ids count from 1 in order of first use, so they mean something else in each record."""
    events = [
        event(name, 10**6 * at, 5000, **{f"of_{name}": step, "step": step})
        for at, name in enumerate(names)
    ]
    space = space_of(
        line(*events, id=7, timestamp_ns=timestamp_ns),
        line(event(names[0], 0, 2000), id=step + 10, name=f"worker {step}"),
        start_time_ns=start_time_ns,
    )
    plane, environment = space.planes
    add_stat(environment, environment.stats, "profile_stop_time", 0).uint64_value = (
        start_time_ns + 10**9
    )
    for one in plane.lines[0].events:
        text = add_stat(plane, one.stats, f"text {step}", 0).metadata_id
        one.stats.pop()
        add_stat(plane, one.stats, "note", 0).ref_value = text
    return space


RECORDS = [record(1, 90_000, "a", "b"), record(2, 10_000, "c", "a", "d"), record(3, 50_000, "b")]
KEYS = ("plane", "line", "line_id", "name", "long_name", "start_ps", "duration_ps", "occurrences")


def described(*spaces):
    """The events of these traces, by Google's runtime."""
    events = (one for space in spaces for one in Reference(("", space.SerializeToString()))._events)
    return Counter((*(one[key] for key in KEYS), *one["stats"]) for one in events)


def merged(source, folder, **options):
    tfmsg.open_trace(source, **options).export(path := folder / "out.xplane.pb")
    return GoogleSpace.FromString(path.read_bytes())


@pytest.mark.parametrize("compression", COMPRESSIONS)
@pytest.mark.parametrize("threads", [1, 3])
def test_ids_and_line_starts_differ_from_record_to_record(compression, threads, tmp_path):
    space = merged(riegeli_of(*RECORDS, compression=compression), tmp_path, threads=threads)
    assert described(space) == described(*RECORDS)
    plane, environment = space.planes
    assert [row.id for row in plane.lines] == [7, 11, 12, 13]
    offsets_ps = [one.offset_ps for one in plane.lines[0].events]
    assert (plane.lines[0].timestamp_ns, offsets_ps[0]) == (10_000, 0)
    assert offsets_ps == sorted(offsets_ps)
    assert sorted(one.name for one in plane.event_metadata.values()) == list("abcd")
    assert len(environment.stats) == 2


def test_xprof_reads_the_same_events(tmp_path):
    if importlib.util.find_spec("xprof") is None:
        pytest.skip("xprof is not installed")
    paths = [tmp_path / name / "h.xplane.riegeli" for name in COMPRESSIONS]
    for path in paths:
        path.parent.mkdir()
        path.write_bytes(riegeli_of(*RECORDS, compression=path.parent.name))
    subprocess.run([sys.executable, "-P", "-c", ASK_XPROF, *paths], check=True, capture_output=True)
    for path in paths:
        events = json.loads(path.with_suffix(".riegeli.json").read_text())["traceEvents"]
        theirs = Counter(
            (one["name"], round(one["ts"] * 10**6), round(one["dur"] * 10**6))
            + tuple(one.get("args", {}).get(stat) for stat in ("note", "of_a"))
            for one in events
            if one.get("ph") == "X"
        )
        rows = tfmsg.open_trace(path).events(stats={"note": "string", "of_a": "string"}).to_pylist()
        columns = ("name", "start_ps", "duration_ps", "note", "of_a")
        assert len(rows) == 9
        assert Counter(tuple(row[key] for key in columns) for row in rows) == theirs


def test_one_record_is_its_trace():
    data = laid_out(simple_chunk(SAMPLE.read_bytes(), compression="zstd"))[0]
    whole = GoogleSpace.FromString(tfmsg.XSpace.read(data).to_bytes())
    assert described(whole) == described(GoogleSpace.FromString(SAMPLE.read_bytes()))
    ours, plain = (tfmsg.open_trace(source) for source in (data, SAMPLE.read_bytes()))
    for table in ("events", "stats", "lines", "ops"):
        assert getattr(ours, table)().to_pylist() == getattr(plain, table)().to_pylist()
    assert ours.hlo_modules() == plain.hlo_modules()


def test_metadata_of_one_name_stays_apart_where_it_differs(tmp_path):
    def with_flops(flops, *names):
        space = space_of(line(*map(event, names), id=1))
        plane = space.planes[0]
        ids = {one.name: key for key, one in plane.event_metadata.items()}
        add_stat(plane, plane.event_metadata[ids["leaf"]].stats, f"unused {names[0]}", 0)
        plane.event_metadata[ids["leaf"]].stats.pop()
        add_stat(plane, plane.event_metadata[ids["leaf"]].stats, "flops", flops)
        for parent, child in (("root", "fusion"), ("fusion", "leaf"), ("ring", "ring")):
            plane.event_metadata[ids[parent]].child_id.append(ids[child])
        return space

    names = ["root", "fusion", "leaf", "ring"]
    records = [with_flops(1, *names), with_flops(2, *names[::-1]), with_flops(1, *names[::-1])]
    space = merged(riegeli_of(*records), tmp_path)
    assert described(space) == described(*records)
    metadata = space.planes[0].event_metadata
    assert Counter(one.name for one in metadata.values()) == dict.fromkeys(names, 2) | {"ring": 3}

    def below(one):
        return metadata[one.child_id[0]]

    used = [metadata[one.metadata_id] for one in space.planes[0].lines[0].events]
    roots = [one for one in used if one.name == "root"]
    assert [below(below(root)).stats[0].int64_value for root in roots] == [1, 2, 1]
    assert all(below(one).id == one.id for one in used if one.name == "ring")


def test_an_id_without_metadata_takes_no_other_records_name(tmp_path):
    nameless = space_of(line(event("gone", 0, 1, lost=1), aggregated("sum", 4, 9), timestamp_ns=5))
    del nameless.planes[0].event_metadata[1], nameless.planes[0].stat_metadata[1]
    records = [nameless, space_of(line(event("here", 0, 1, kept=2)))]
    assert described(merged(riegeli_of(*records), tmp_path)) == described(*records)


def test_program_ids_survive(tmp_path):
    def with_programs(*programs):
        space = GoogleSpace(errors=["once"])
        plane = add_plane(space, "/host:metadata")
        for key, name in programs:
            plane.event_metadata[key].id, plane.event_metadata[key].name = key, name
        return space

    records = [[(5, "f")], [(5, "other"), (-9, "f")], [(5, "f"), (1, "g"), (2, "h")]]
    space = merged(riegeli_of(*(with_programs(*programs) for programs in records)), tmp_path)
    names = {key: one.name for key, one in space.planes[0].event_metadata.items()}
    assert names.items() > {5: "f", -9: "f", 1: "g", 2: "h"}.items()
    assert (len(names), space.errors) == (5, ["once"])


@pytest.mark.parametrize("start", [BLOCK - 40, BLOCK - 17, BLOCK - 60, BLOCK])
def test_block_headers_and_other_chunks_are_skipped(start, tmp_path):
    first, *others = (space.SerializeToString() for space in RECORDS)
    chunks = [chunk("p", bytes(start - 104)), simple_chunk(first, compression="none")]
    chunks += [chunk("s"), chunk("m", b"about", 0, 99), simple_chunk(*others)]
    data, offsets = laid_out(*chunks)
    assert offsets[1] == start
    assert described(merged(data, tmp_path)) == described(*RECORDS)


def test_lines_longer_than_the_buffers(tmp_path):
    def long(step):
        events = (event(f"op{step}", at * 10**4, 9, text="x" * 900) for at in range(1500))
        return space_of(line(*events, id=1, timestamp_ns=10**6 * (2 - step)))

    records = list(map(long, range(2)))
    assert described(merged(riegeli_of(*records), tmp_path)) == described(*records)


def damaged(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


CHUNKS = chunks_of(*RECORDS)
SOUND, OFFSETS = laid_out(*CHUNKS)
DAMAGE = {
    "data": (damaged(SOUND, OFFSETS[1] + 60), "hash", [0, 2]),
    "header": (damaged(SOUND, OFFSETS[1] + 9), "header", [0, 2]),
    "cut in data": (SOUND[: OFFSETS[1] + 60], "cut short", [0]),
    "cut in header": (SOUND[: OFFSETS[1] + 9], "cut short", [0]),
    **{
        name: (laid_out(CHUNKS[0], bad, CHUNKS[2])[0], cause, [0, 2])
        for name, cause, bad in [
            ("transposed", "transposed", chunk("t", b"\0" * 9, 1, 1)),
            ("compression", "unknown compression", chunk("r", b"q\2\1x\1x", 1, 1)),
            ("sizes", "sizes disagree", chunk("r", b"\0\1\5abc", 1, 3)),
            ("brotli", "corrupt Brotli", chunk("r", b"b\2\1\xff\1\xff", 1, 1)),
            ("record", "record 1: XSpace", simple_chunk(RECORDS[1].SerializeToString()[:-9])),
        ]
    },
}


@pytest.mark.parametrize(("data", "cause", "kept"), DAMAGE.values(), ids=DAMAGE)
def test_damage_names_its_chunk_and_salvage_keeps_the_rest(data, cause, kept, tmp_path):
    (path := tmp_path / "h.xplane.riegeli").write_bytes(data)
    kind = tfmsg.TruncatedError if cause == "cut short" else tfmsg.DecodeError
    with pytest.raises(kind, match=f"{cause}.* at byte {OFFSETS[1]}") as caught:
        tfmsg.open_trace(path)
    assert (caught.value.path, caught.value.offset) == (str(path), OFFSETS[1])
    with pytest.warns(UserWarning, match=cause):
        trace = tfmsg.open_trace(path, salvage=True)
    assert [(loss.path, loss.offset) for loss in trace.losses] == [(str(path), OFFSETS[1])]
    trace.export(out := tmp_path / "out.xplane.pb")
    found = described(GoogleSpace.FromString(out.read_bytes()))
    assert found == described(*(RECORDS[index] for index in kept))


def test_no_changed_byte_is_misread():
    expected, refused = tfmsg.open_trace(SOUND).stats().to_pylist(), 0
    for at in [*range(64), *random.Random(0).sample(range(64, len(SOUND)), 200)]:
        try:
            assert tfmsg.open_trace(damaged(SOUND, at)).stats().to_pylist() == expected
        except tfmsg.DecodeError:
            refused += 1
    assert refused == 264 - 24  # The first block header says nothing that is needed.


@pytest.mark.parametrize(
    ("chunks", "cause"),
    [([], "holds no trace"), ([simple_chunk(b"\x08\x01")], "not an XPlane trace.*ArrayRecord")],
)
@pytest.mark.parametrize("salvage", [False, True])
def test_a_riegeli_file_without_a_trace_is_refused(chunks, cause, salvage):
    with pytest.raises(tfmsg.DecodeError, match=cause):
        tfmsg.open_trace(laid_out(*chunks)[0], salvage=salvage)


@pytest.mark.parametrize("compression", ["brotli", "zstd", "snappy"])
@pytest.mark.parametrize("salvage", [False, True])
def test_the_limit_on_inflating_holds_for_all_chunks_together(compression, salvage):
    data, size = riegeli_of(*RECORDS, compression=compression), sum(r.ByteSize() for r in RECORDS)
    assert tfmsg.open_trace(data, limits=tfmsg.Limits(max_decompressed_bytes=size)).num_events == 9
    with pytest.raises(tfmsg.LimitError, match="max_decompressed_bytes"):
        tfmsg.open_trace(
            data, salvage=salvage, limits=tfmsg.Limits(max_decompressed_bytes=size - 1)
        )


def test_a_claim_of_a_huge_record_is_refused_before_inflating():
    with pytest.raises(tfmsg.LimitError, match="inflates past.* at byte 64"):
        tfmsg.open_trace(laid_out(chunk("r", b"z\0", 1, 1 << 40))[0])


def test_a_log_directory_gives_its_newest_run(tmp_path):
    for name, later_s in {"a": 20, "b": 10}.items():
        (folder := tmp_path / "plugins/profile" / name).mkdir(parents=True)
        data = riegeli_of(record(1, 0, name, start_time_ns=EPOCH_NS + later_s * 10**9))
        (folder / "one.xplane.riegeli").write_bytes(data)
        (folder / "two.xplane.riegeli.gz").write_bytes(gzip.compress(data))
    trace = tfmsg.open_trace(tmp_path)
    assert (trace.hosts, set(column(trace.events(), "name"))) == (["one", "two"], {"a"})


@pytest.mark.parametrize("filters", [{}, {"name": "a"}])
def test_an_export_beside_its_source_is_left_out(filters, tmp_path):
    (tmp_path / "h.xplane.riegeli").write_bytes(SOUND)
    tfmsg.open_trace(tmp_path).export(tmp_path / "h.xplane.pb", **filters)
    with pytest.warns(UserWarning, match="h.xplane.pb holds events of"):
        assert tfmsg.open_trace(tmp_path).num_events == 9


def test_the_commands(run, tmp_path):  # noqa: F811
    (path := tmp_path / "h.xplane.riegeli").write_bytes(SOUND)
    status, output, _ = run("check", path)
    assert (status, "a trace of 9 events" in output) == (0, True)
    assert 'name: "worker 3"' in run("show", "-", stdin=SOUND)[1]
    for command in ("convert", "export"):
        assert run(command, path, "-o", out := tmp_path / f"{command}.xplane.pb")[0] == 0
        assert described(GoogleSpace.FromString(out.read_bytes())) == described(*RECORDS)
    assert "does not write Riegeli" in run("convert", out, tmp_path / "x.xplane.riegeli")[2]
    path.write_bytes(DAMAGE["data"][0])
    status, output, errors = run("check", path)
    assert (status, f"at byte {OFFSETS[1]}" in output + errors) == (1, True)


def test_dask_reads_it(tmp_path):
    pytest.importorskip("dask.dataframe")
    from tfmsg.dask import read_trace_events

    (tmp_path / "h.xplane.riegeli").write_bytes(SOUND)
    frame = read_trace_events(tmp_path, events_per_partition=4).compute(scheduler="sync")
    assert Counter(frame["name"]) == Counter(key[3] for key in described(*RECORDS).elements())
