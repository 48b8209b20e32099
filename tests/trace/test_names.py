"""The names of events, lines and planes, and the filters and groups that use them."""

import pytest

import tfmsg

from .spaces import add_plane, bytes_of, column, event, line, space_of

pytestmark = pytest.mark.usefixtures("chunk_bytes")


def test_a_display_name_wins():
    space = space_of(line(event("%add = f32[] add()"), event("plain"), display_name="Stream"))
    space.planes[0].event_metadata[1].display_name = "add"
    table = tfmsg.open_trace(space.SerializeToString()).events()
    assert column(table, "line") == ["Stream", "Stream"]
    assert column(table, "name") == ["add", "plain"]
    assert column(table, "long_name") == ["%add = f32[] add()", None]


def test_an_event_without_metadata_has_a_null_name_that_sorts_last():
    space = space_of(line(event("lost", 0, 1), event("z", 1, 1), event("", 2, 1)))
    del space.planes[0].event_metadata[1]
    trace = tfmsg.open_trace(space.SerializeToString())
    assert column(trace.events(), "name") == [None, "z", ""]
    assert column(trace.top(), "name") == ["", "z", None]


def test_planes_and_lines_stay_apart_when_ids_and_names_repeat():
    space = space_of(line(event("a"), name="", id=-5), line(name="", id=-5))
    add_plane(space, "/host:CPU", line(event("b"), event("b"), name="", id=-5))
    trace = tfmsg.open_trace(space.SerializeToString())
    assert column(trace.planes(), "num_events") == [1, 2]
    assert column(trace.lines(), "num_events") == [1, 0, 2]
    assert column(trace.lines(), "line_id") == [-5, -5, -5]
    assert column(trace.events(), "name") == ["a", "b", "b"]


@pytest.mark.parametrize(
    ("glob", "names"),
    [
        ("a", ["a"]),
        ("a*", ["a", "a/b", "aé"]),
        ("a?", ["aé"]),
        ("[a]", ["[a]"]),
        (["A", "*/b", "a/*"], ["a/b", "A"]),
    ],
)
def test_globs_have_only_star_and_question_mark(glob, names):
    trace = tfmsg.open_trace(bytes_of(*map(event, ["a", "a/b", "aé", "[a]", "A"])))
    assert column(trace.events(name=glob), "name") == names


def test_event_ids_survive_a_filter():
    trace = tfmsg.open_trace(bytes_of(*map(event, "abab")))
    assert column(trace.events(name="b"), "event_id") == [1, 3]


def test_outlines_count_only_the_chosen_events():
    trace = tfmsg.open_trace(bytes_of(event("a", 0, 1), event("b", 5, 1), event("a", 9, 1)))
    assert column(trace.planes(name="a"), "num_events") == [2]
    assert column(trace.lines(start_ps=8), "num_events") == [1]


@pytest.mark.parametrize(
    ("keyword", "known"),
    [("host", "worker"), ("plane", "/host:CPU"), ("line", "thread"), ("name", "matmul")],
)
def test_a_filter_that_matches_nothing_warns_of_what_there_is(keyword, known):
    trace = tfmsg.open_trace(bytes_of(event("matmul"), host="worker"))
    with pytest.warns(UserWarning, match=f"nothing.*{known}"):
        assert trace.top(**{keyword: "nothing"}).to_pylist() == []


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"planes": "*"}, TypeError, "planes"),
        ({"name": 3}, TypeError, "name"),
        ({"start_ps": 1.5}, TypeError, "start_ps"),
        ({"end_ps": 2**63}, ValueError, "end_ps"),
        ({"limit": -1}, ValueError, "limit"),
        ({"sort": "speed"}, ValueError, "speed.*self_ps"),
    ],
)
def test_a_bad_argument_is_named(options, error, text):
    with pytest.raises(error, match=text):
        tfmsg.open_trace(bytes_of(event("a"))).top(**options)
