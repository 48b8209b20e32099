"""Hypothesis strategies for odd but valid traces, and for queries on them."""

from hypothesis import strategies as st

from .reference import EVENT_COLUMNS, GoogleSpace
from .spaces import EPOCH_NS, add_plane, add_stat, delimited, varint

# Few distinct values, so that ids meet, names repeat and spans touch.
_ids = st.sampled_from([0, 1, 2, 3, 200, -1, -(2**63), 2**63 - 1])
_names = st.sampled_from(["", "a", "b", "ab", "a/b", "[a]", "é\n", "x" * 150])
_STAT_NAMES = ["p", "q", "r"]
_times = st.integers(0, 30)

_stat_values = st.one_of(
    st.just({}),
    *(
        st.fixed_dictionaries({kind: values})
        for kind, values in {
            "int64_value": st.sampled_from([0, 7, -7, 2**53 + 1, -(2**63)]),
            "uint64_value": st.sampled_from([0, 7, 2**64 - 1]),
            "double_value": st.sampled_from([0.5, -2.25]),
            "str_value": _names,
            # The second looks like a run of events, to mislead a reader that guesses.
            "bytes_value": st.sampled_from([b"\xff", b"\x22\x02\x08\x01" * 40 + b"\xff"]),
            "ref_value": _ids.map(lambda key: key % 2**64),
        }.items()
    ),
)
_stats = st.lists(
    st.builds(lambda key, value: {"metadata_id": key, **value}, _ids, _stat_values), max_size=2
)
_timed = st.fixed_dictionaries({"offset_ps": st.integers(-5, 40)})
_aggregated = st.fixed_dictionaries({"num_occurrences": st.integers(0, 3)})
_events = st.builds(
    lambda when, **fields: when | fields,
    st.one_of(_timed, _timed.map(dict), _aggregated, st.just({})),
    metadata_id=_ids,
    duration_ps=_times,
    stats=_stats,
)


def _in_order(events):
    return sorted(events, key=lambda event: (event.get("offset_ps", 0), -event["duration_ps"]))


_event_lists = st.lists(_events, max_size=8) | st.lists(_events, min_size=12, max_size=25)
_lines = st.builds(
    dict,
    id=_ids,
    name=_names,
    display_name=_names,
    timestamp_ns=st.sampled_from([0, 0, 1, -1, EPOCH_NS, EPOCH_NS + 1]),
    events=_event_lists | _event_lists.map(_in_order),
)
_planes = st.builds(
    dict,
    id=_ids,
    name=_names,
    lines=st.lists(_lines, min_size=1, max_size=2) | st.just([]),
    event_metadata=st.dictionaries(
        _ids, st.builds(dict, name=_names, display_name=_names, stats=_stats), min_size=3
    ),
    stat_metadata=st.dictionaries(
        _ids, st.builds(dict, name=st.sampled_from(_STAT_NAMES)), min_size=3
    ),
)

# One of each wire type. No message of a trace has a field 99.
_UNKNOWN = [
    varint(99 << 3) + b"\xff\x01",
    varint(99 << 3 | 1) + b"\x22" * 8,
    delimited(99, b"\x22\x02\x08\x01"),
    varint(99 << 3 | 3) + b"\x22\x00" + varint(99 << 3 | 4),
    varint(99 << 3 | 5) + b"\x22" * 4,
]


def _scrambled(message, random):
    """The message's bytes, with unknown fields and its own interleaved in any order."""
    queues = [[unknown] for unknown in _UNKNOWN if random.random() < 0.1]
    for field, value in message.ListFields():
        if field.message_type and not field.message_type.GetOptions().map_entry:
            queues.append([delimited(field.number, _scrambled(item, random)) for item in value])
        else:
            queues.append([type(message)(**{field.name: value}).SerializeToString()])
    turns = [queue for queue in queues for _ in queue]
    random.shuffle(turns)
    return b"".join(queue.pop(0) for queue in turns)


@st.composite
def files(draw):
    space = GoogleSpace(
        planes=draw(st.lists(_planes, min_size=1, max_size=2)),
        hostnames=draw(st.lists(st.sampled_from(["h1", "h2"]), max_size=2)),
    )
    if draw(st.booleans()):
        plane = add_plane(space, "Task Environment")
        add_stat(plane, plane.stats, "profile_start_time", EPOCH_NS + draw(st.integers(-2, 2)))
    if draw(st.booleans()):
        return _scrambled(space, draw(st.randoms(use_true_random=True)))
    return space.SerializeToString()


_globs = st.sampled_from(["*", "a*", "?", "*b", "[a]", "", ["a", "b"]])
filters = st.one_of(
    st.fixed_dictionaries({}, optional={"start_ps": st.integers(0, 15), "end_ps": st.just(20)}),
    st.dictionaries(st.sampled_from(["plane", "line", "name"]), _globs, max_size=2),
    st.just({"host": "h1"}),
)
stat_names = st.lists(st.sampled_from(_STAT_NAMES), unique=True)


@st.composite
def top_options(draw):
    columns = st.sampled_from([*EVENT_COLUMNS, "depth", *_STAT_NAMES])
    group_by = draw(st.lists(columns, min_size=1, max_size=3, unique=True))
    sort = st.sampled_from(["self_ps", "total_ps", "count", "min_ps", "max_ps", *group_by])
    return {"group_by": group_by, "sort": draw(sort), "limit": draw(st.none() | st.integers(0, 4))}
