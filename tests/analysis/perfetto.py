"""Two readers of Perfetto's formats: its real trace processor, and its schema with its rules."""

import functools
import gzip
import importlib.util
import json
from collections import defaultdict
from decimal import Decimal
from typing import NamedTuple

import pytest

from oracle import CORPUS


class Slice(NamedTuple):
    process: str
    thread: str
    name: str
    start_ns: int
    end_ns: int


class Timeline(NamedTuple):
    slices: list[Slice]
    # For each slice.
    arguments: list[dict]
    flows: list[tuple[Slice, Slice]]
    # The track's name, the time and the value.
    counters: list[tuple[str, int, int]]


def _plain(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def by_rules(path):
    return (_json_by_rules if ".json" in path.suffixes else _packets_by_rules)(_plain(path))


def _json_by_rules(data):
    """Fails where Perfetto would drop an event."""
    names, stacks, found = {}, defaultdict(list), Timeline([], [], [], [])
    for one in json.loads(data, parse_float=Decimal)["traceEvents"]:
        if one["ph"] == "M":
            names[one["name"], one["pid"], one.get("tid")] = one["args"].get("name")
            continue
        start, duration = one["ts"] * 1000, one["dur"] * 1000
        assert start == int(start) >= 0 and duration == int(duration) >= 0
        stack = stacks[one["tid"]]
        while stack and stack[-1][1] <= start:
            stack.pop()
        assert not stack or stack[-1][0] <= start and start + duration <= stack[-1][1]
        stack.append((start, start + duration))
        assert len(stack) < 255
        place = (
            names["process_name", one["pid"], None],
            names["thread_name", one["pid"], one["tid"]],
        )
        found.slices.append(Slice(*place, one["name"], int(start), int(start + duration)))
        found.arguments.append(one.get("args", {}))
    return found


def _events(packets, tracks):
    """Each track event, with its time, its track and its sequence's interned texts."""
    sequences = {}
    for packet in packets:
        assert packet.trusted_packet_sequence_id
        if packet.sequence_flags & packet.SEQ_INCREMENTAL_STATE_CLEARED:
            boot, own = packet.clock_snapshot.clocks
            assert (boot.clock_id, boot.timestamp, own.timestamp, own.is_incremental) == (
                6,
                0,
                0,
                1,
            )
            assert packet.trace_packet_defaults.timestamp_clock_id == own.clock_id
            track = packet.trace_packet_defaults.track_event_defaults.track_uuid
            sequences[packet.trusted_packet_sequence_id] = {"now": 0, "track": track}
        state = sequences.get(packet.trusted_packet_sequence_id)
        for table, entries in packet.interned_data.ListFields():
            for entry in entries:
                assert (table.name, entry.iid) not in state
                text = entry.name if hasattr(entry, "name") else entry.str.decode()
                state[table.name, entry.iid] = text
        if packet.HasField("track_descriptor"):
            assert packet.track_descriptor.uuid not in tracks
            tracks[packet.track_descriptor.uuid] = packet.track_descriptor
        if packet.HasField("track_event"):
            time = packet.timestamp
            if state and packet.timestamp_clock_id != 6:
                time = state["now"] = state["now"] + time
            yield time, packet.track_event.track_uuid or state["track"], packet.track_event, state


def _argument(annotation, texts):
    value = getattr(annotation, kind := annotation.WhichOneof("value"))
    value = texts["debug_annotation_string_values", value] if kind == "string_value_iid" else value
    return texts["debug_annotation_names", annotation.name_iid], value


def _packets_by_rules(data):
    schema = pytest.importorskip("perfetto.protos.perfetto.trace.perfetto_trace_pb2")
    tracks, stacks, found, flows, pairs = {}, defaultdict(list), Timeline([], [], [], []), {}, []
    events = sorted(_events(schema.Trace.FromString(data).packet, tracks), key=lambda one: one[0])
    processes = {one.process.pid: one.process.process_name for one in tracks.values()}
    for time, uuid, event, texts in events:
        track, index = tracks[uuid], len(found.slices)
        if event.type == event.TYPE_COUNTER:
            assert track.HasField("counter")
            found.counters.append((track.name, time, event.counter_value))
        elif event.type == event.TYPE_SLICE_END:
            index = stacks[uuid].pop()
            found.slices[index] = found.slices[index]._replace(end_ns=time)
        else:
            thread = tracks[track.parent_uuid or uuid].thread
            name = texts["event_names", event.name_iid] if event.name_iid else ""
            found.slices.append(Slice(processes[thread.pid], thread.thread_name, name, time, time))
            found.arguments.append(dict(_argument(one, texts) for one in event.debug_annotations))
            stacks[uuid] += [index] * (event.type == event.TYPE_SLICE_BEGIN)
            assert len(stacks[uuid]) < 255
            for flow in (*event.flow_ids, *event.terminating_flow_ids):
                pairs += [(flows.pop(flow), index)] if flow in flows else []
            flows |= dict.fromkeys(event.flow_ids, index)
    assert not any(stacks.values())
    found.flows.extend((found.slices[a], found.slices[b]) for a, b in pairs)
    return found


@functools.cache
def _processor():
    path = CORPUS.parent / "tools" / "perfetto_query.py"
    if not path.exists() or importlib.util.find_spec("viztracer") is None:
        pytest.skip("no trace processor")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def by_processor(path):
    """Fails on any import error."""
    slices, arguments, flows, counters, errors = _processor().query(
        path.read_bytes(),
        """select s.id, s.arg_set_id, coalesce(p.name, ''), coalesce(t.name, ''),
               coalesce(s.name, ''), s.ts, s.ts + s.dur
           from slice s join thread_track k on s.track_id = k.id
               join thread t using (utid) join process p using (upid)""",
        """select arg_set_id, substr(key, instr(key, '.') + 1),
               coalesce(int_value, real_value, string_value)
           from args where key glob 'debug.*' or key glob 'args.*'""",
        "select slice_out, slice_in from flow",
        "select name, ts, value from counter c join counter_track k on c.track_id = k.id",
        "select name, value from stats where value > 0 and severity != 'info'",
    )
    assert errors == []
    by_set, by_id = defaultdict(dict), {one[0]: Slice(*one[2:]) for one in slices}
    for key, name, value in arguments:
        by_set[key][name] = value
    flows = [(by_id[a], by_id[b]) for a, b in flows]
    return Timeline(list(by_id.values()), [by_set[one[1]] for one in slices], flows, counters)
