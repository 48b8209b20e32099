"""Cycles, deep nesting and threads end in a result or an error, never in a crash."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import tfmsg
from oracle import google_class
from tfmsg import Any, CodeLocation, FullTypeDef, LimitError, Limits, XLine, XPlane

DEEP = 100_000


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def nested_bytes(depth, head=b"\x12"):
    """Messages one inside another, each in the field that `head` starts."""
    heads, size = [], 0
    for _ in range(depth):
        heads.append(head + varint(size))
        size += len(heads[-1])
    return b"".join(reversed(heads))


def nested_dict(depth):
    fields = {}
    for _ in range(depth):
        fields = {"args": [fields]}
    return fields


READERS = {
    "binary": lambda n, **options: FullTypeDef.parse(nested_bytes(n), **options),
    "text": lambda n, **options: FullTypeDef.from_text("args {" * n + "}" * n, **options),
    "json": lambda n, **options: FullTypeDef.from_json(
        '{"args":[' * n + "{}" + "]}" * n, **options
    ),
    "dict": lambda n: FullTypeDef.from_dict(nested_dict(n)),
}


@pytest.mark.parametrize("format", READERS)
def test_each_reader_takes_100_levels_and_no_more(format):
    assert READERS[format](100).to_bytes() == nested_bytes(100)
    for depth in (101, DEEP):
        with pytest.raises(LimitError):
            READERS[format](depth)


@pytest.mark.parametrize("format", ["binary", "text", "json"])
def test_the_limit_can_be_raised_to_1000(format):
    limits = Limits(max_depth=1000)
    message = READERS[format](1000, limits=limits)
    assert message.to_bytes() == nested_bytes(1000)
    assert FullTypeDef.from_text(message.to_text(), limits=limits) == message
    assert FullTypeDef.from_json(message.to_json(), limits=limits) == message


def test_deep_unknown_groups_are_refused():
    with pytest.raises(LimitError):
        CodeLocation.parse(b"\x9b\x06" * DEEP + b"\x9c\x06" * DEEP)
    with pytest.raises(LimitError):
        tfmsg.UnknownFieldSet.parse(b"\x9b\x06" * DEEP + b"\x9c\x06" * DEEP)


def test_deep_json_in_an_ignored_field_is_skipped():
    text = '{"x":' + "[" * DEEP + "]" * DEEP + ', "hostName": "h"}'
    assert CodeLocation.from_json(text, ignore_unknown_fields=True) == CodeLocation(host_name="h")


def test_a_dict_that_holds_itself_is_refused():
    fields = {}
    fields["args"] = [fields]
    with pytest.raises(LimitError):
        FullTypeDef.from_dict(fields)


def test_any_inside_any_is_bounded():
    url = "type.googleapis.com/google.protobuf.Any"
    with pytest.raises(LimitError):
        Any.from_text(f"[{url}] {{" * DEEP + "}" * DEEP)
    with pytest.raises(LimitError):
        Any.from_json(f'{{"@type":"{url}","value":' * DEEP + "{}" + "}" * DEEP)
    # Printing is what opens the payloads. Each level copies the rest, hence fewer of them.
    packed = Any.parse(nested_bytes(5000, b"\x0a" + varint(len(url)) + url.encode() + b"\x12"))
    with pytest.raises(ValueError, match="nest"):
        packed.to_json()
    assert packed.to_text().count("] {\n") <= 100


def test_nested_builders_stop_at_the_limit():
    root = child = FullTypeDef.new_builder()
    for _ in range(100):
        child = child.add_args_builder()
    for deeper in (child.add_args_builder, lambda: child.add_args({})):
        with pytest.raises(LimitError, match="args"):
            deeper()
    assert root.build().to_bytes() == nested_bytes(100)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: FullTypeDef(args=[inner]),
        lambda inner: inner.replace(args=[inner]),
        lambda inner: FullTypeDef.new_builder().add_args(inner).build(),
    ],
)
def test_wrapping_stops_at_the_limit(wrap):
    message = FullTypeDef()
    with pytest.raises(LimitError, match="args"):
        for _ in range(DEEP):
            message = wrap(message)
    assert message.to_bytes() == nested_bytes(100)


def test_a_builder_merged_into_itself_doubles_its_lists():
    builder = CodeLocation(host_name="h", stack_frame_ids=["a"]).to_builder()
    builder.merge_from(builder).add_all_stack_frame_ids(builder.stack_frame_ids)
    assert builder.build() == CodeLocation(host_name="h", stack_frame_ids=["a"] * 4)


def test_a_builder_set_as_its_own_child_is_copied():
    root = FullTypeDef.new_builder().set_s("root")
    root.add_args(root).get_args_builder(0).set_s("child").add_args(root)
    copied = {"s": "root", "args": [{"s": "child"}]}
    expected = google_class("tensorflow.FullTypeDef")(
        s="root", args=[{"s": "child", "args": [copied]}]
    )
    assert root.build().to_bytes() == expected.SerializeToString()


def test_a_value_may_change_the_builder_while_it_is_converted():
    plane = XPlane(lines=[{}]).to_builder()

    class Clearing:
        def __index__(self):
            plane.clear()
            return 5

    with pytest.raises(IndexError, match="lines"):
        plane.set_lines(0, {"id": Clearing()})
    assert plane.add_lines({"id": Clearing()}).build() == XPlane(lines=[{"id": 5}])


def test_threads_that_share_a_builder_lose_nothing():
    line = XLine.new_builder()
    large = XLine(name="x" * 2**21).to_bytes()  # Large enough to be parsed without the GIL.

    def work(thread):
        for index in range(500):
            line.add_events_builder().set_metadata_id(thread).set_offset_ps(index)
            if index % 100 == 0:
                line.merge_from(large).build().to_bytes()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    found = sorted((event.metadata_id, event.offset_ps) for event in line.build().events)
    assert found == [(thread, index) for thread in range(4) for index in range(500)]
