"""Filling and editing a long repeated field."""

from collections.abc import Iterator

from benchmarks import digests, upb
from benchmarks.clock import Clock
from benchmarks.comparison import LINEAR, Row, compare, faster
from benchmarks.inputs import Inputs
from benchmarks.measure import in_turns, measure

EVENTS = 1_000_000
XLINE = "tensorflow.profiler.XLine"


def rows(_: Inputs) -> Iterator[Row]:
    for job, with_tfmsg, with_upb, peer_name, targets in (
        ("a million `add_events(**fields)`", add, add_with_upb, "upb", [faster(1)]),
        ("a million `add_events(XEvent(…))`", add_messages, add_with_upb, "upb", []),
        (
            "`set_events(i, get_events(i).replace(…))`",
            edit,
            edit_with_upb,
            "upb, in place",
            [faster(0.6)],
        ),
    ):
        calls = (with_tfmsg, EVENTS), (with_tfmsg, EVENTS // 4), (with_upb, EVENTS)
        ours, quarter, peer = in_turns(*calls, runs=5)
        yield compare(job, ours, peer_name, peer, *targets)
        equal = quarter.answer == measure(with_upb, EVENTS // 4, runs=1).answer
        yield Row(job, ours, "tfmsg on a quarter, × 4", quarter.scaled(4), [LINEAR], equal)


def add_messages(clock: Clock, count: int) -> str:
    from tfmsg import XEvent, XLine

    with clock:
        builder = XLine.new_builder()
        add_events = builder.add_events
        for i in range(count):
            add_events(XEvent(metadata_id=7, offset_ps=i, duration_ps=500))
        line = builder.build()
    return digests.of_bytes(line.to_bytes())


def add(clock: Clock, count: int) -> str:
    from tfmsg import XLine

    with clock:
        builder = XLine.new_builder()
        add_events = builder.add_events
        for i in range(count):
            add_events(metadata_id=7, offset_ps=i, duration_ps=500)
        line = builder.build()
    return digests.of_bytes(line.to_bytes())


def add_with_upb(clock: Clock, count: int) -> str:
    line_type = upb.message_type(XLINE)
    with clock:
        line = line_type()
        add_event = line.events.add
        for i in range(count):
            event = add_event()  # Assigning is faster than passing keywords.
            event.metadata_id = 7
            event.offset_ps = i
            event.duration_ps = 500
    return digests.of_bytes(line.SerializeToString())


def edit(clock: Clock, count: int) -> str:
    from tfmsg import XEvent, XLine

    line = XLine(events=[XEvent(metadata_id=7, offset_ps=i) for i in range(count)])
    with clock:
        builder = line.to_builder()
        for i in range(count):
            builder.set_events(i, builder.get_events(i).replace(duration_ps=i))
        edited = builder.build()
    return digests.of_bytes(edited.to_bytes())


def edit_with_upb(clock: Clock, count: int) -> str:
    line = upb.message_type(XLINE)()
    for i in range(count):
        line.events.add(metadata_id=7, offset_ps=i)
    with clock:
        for i, event in enumerate(line.events):
            event.duration_ps = i
    return digests.of_bytes(line.SerializeToString())
