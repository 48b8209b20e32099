"""Messages large enough to be decoded and encoded on several threads (1 MB, 32,768 elements)."""

import pytest

import tfmsg
from messages.generated import canonical, same
from oracle import google_class
from tfmsg import GraphDef, XLine, XSpace


def google_space(planes, lines, events):
    space = google_class("tensorflow.profiler.XSpace")(hostnames=["h"])
    for p in range(planes):
        plane = space.planes.add(id=p, name=f"plane {p}")
        for n in range(lines):
            line = plane.lines.add(id=n, display_name="after the events")
            for e in range(events):
                event = line.events.add(metadata_id=e % 300, offset_ps=e**3, duration_ps=e)
                event.stats.add(metadata_id=1, str_value=f"<{p}.{n}.{e}>")
    return space


@pytest.fixture(scope="module", params=[(1, 1, 70_000), (2, 3, 12_000), (1, 40_000, 1)], ids=str)
def shaped(request):
    data = canonical(google_space(*request.param))
    assert len(data) > 1 << 20
    return request.param, data


def test_bytes_are_googles(shaped):
    (planes, lines, events), data = shaped
    space = XSpace.parse(data)
    assert space.byte_size() == len(data)
    assert space.to_bytes() == data
    last = space.planes[-1].lines[-1].events[-1]
    assert last.stats[0].str_value == f"<{planes - 1}.{lines - 1}.{events - 1}>"


def test_the_first_corrupt_field_is_the_one_named(shaped):
    (planes, lines, events), data = shaped
    p, n, e = planes - 1, lines // 2, events // 2
    first = data.index(f"<{p}.{n}.{e}>".encode())
    damaged = bytearray(data)
    damaged[first] = damaged[data.rindex(f"<{p}.{lines - 1}.{events - 1}>".encode())] = 0xFF
    with pytest.raises(tfmsg.DecodeError, match="UTF-8") as caught:
        XSpace.parse(damaged)
    assert caught.value.field == f"XSpace.planes[{p}].lines[{n}].events[{e}].stats[0].str_value"
    assert caught.value.offset == first


def test_an_early_fault_in_a_small_line_comes_before_one_in_a_giant():
    small, giant = google_space(1, 1, 9000).planes[0], google_space(1, 1, 70_000).planes[0]
    small.lines.append(giant.lines[0])
    damaged = bytearray(canonical(small))
    first = damaged.index(b"<0.0.5>")
    damaged[first] = damaged[damaged.rindex(b"<0.0.5>")] = 0xFF
    with pytest.raises(tfmsg.DecodeError) as caught:
        tfmsg.XPlane.parse(damaged)
    assert caught.value.offset == first


def test_an_early_fault_comes_before_a_later_limit():
    space = google_space(2, 1, 70_000)
    del space.planes[0].lines[0].events[9000:]
    with pytest.raises(tfmsg.LimitError) as caught:
        XSpace.parse(canonical(space), limits=tfmsg.Limits(max_depth=3))
    assert caught.value.field.startswith("XSpace.planes[0].")


def test_a_cut_message_is_truncated(shaped):
    with pytest.raises(tfmsg.TruncatedError):
        XSpace.parse(shaped[1][:-1000])


def test_concatenated_messages_merge_as_in_google():
    line = google_space(1, 1, 40_000).planes[0].lines[0]
    unknown = bytes.fromhex("980607")
    data = canonical(line) + unknown + canonical(type(line)(id=9)) + canonical(line)
    assert XLine.parse(data).to_bytes() == canonical(type(line).FromString(data))


def test_a_large_graph_with_maps_and_packed_lists_is_googles():
    graph = google_class("tensorflow.GraphDef")()
    for index in range(35_000):
        node = graph.node.add(name=f"node_{index}", op="Const")
        node.attr["b"].i, node.attr["a"].s = -index, b"x"
    graph.node[7].attr["value"].tensor.int64_val.extend(range(-50_000, 50_000))
    assert same(GraphDef.parse(graph.SerializeToString()), graph)
