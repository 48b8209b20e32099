"""What the state machine leaves out: limits, threads, long lists, arrays and the other classes."""

import copy
import gc
import pickle
import random
import sys
from collections.abc import MutableMapping, MutableSequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from google.protobuf.message import DecodeError as GooglesDecodeError

import tfmsg
from oracle import google_class
from tfmsg.pb2 import message, text_format
from tfmsg.pb2.attr_value_pb2 import AttrValue
from tfmsg.pb2.example_pb2 import Example
from tfmsg.pb2.full_type_pb2 import FullTypeDef
from tfmsg.pb2.function_pb2 import FunctionDef
from tfmsg.pb2.graph_pb2 import GraphDef
from tfmsg.pb2.node_def_pb2 import NodeDef
from tfmsg.pb2.tensor_pb2 import TensorProto
from tfmsg.pb2.xla_data_pb2 import ShapeProto
from tfmsg.pb2.xplane_pb2 import XSpace


def googles(cls):
    return google_class(cls.DESCRIPTOR.full_name)


def nested(levels):
    root = leaf = FullTypeDef()
    for _ in range(levels):
        leaf = leaf.args.add()
    return root, leaf


@pytest.mark.parametrize(
    "deepen",
    [
        lambda leaf: leaf.args.add().args.add(),
        lambda leaf: leaf.args.add(args=[{}]),
        lambda leaf: leaf.args.append(nested(1)[0]),
        lambda leaf: leaf.args.extend([FullTypeDef(), nested(1)[0]]),
        lambda leaf: leaf.CopyFrom(nested(2)[0]),
        lambda leaf: leaf.MergeFrom(nested(2)[0]),
        lambda leaf: leaf.ParseFromString(nested(2)[0].SerializeToString()),
        lambda leaf: leaf.MergeFromString(nested(2)[0].SerializeToString()),
    ],
)
def test_nesting_past_the_limit_is_refused(deepen):
    root, leaf = nested(99)
    with pytest.raises(tfmsg.LimitError):
        deepen(leaf)
    assert root in (nested(99)[0], nested(100)[0])
    googles(FullTypeDef).FromString(root.SerializeToString())
    root.args.pop().args.pop()
    deepen(leaf)  # It lies less deep once it is detached.


def test_endless_nesting_is_refused():
    fields = {}
    fields["args"] = [fields]
    with pytest.raises(tfmsg.LimitError):
        FullTypeDef(**fields)
    shape = ShapeProto()
    with pytest.raises(tfmsg.LimitError):
        while True:
            shape = shape.layout.physical_shape
    with pytest.raises(tfmsg.LimitError):
        shape.element_type = 1
    with pytest.raises(text_format.ParseError):
        text_format.Parse("args {" * 101 + "}" * 101, FullTypeDef())


@pytest.mark.parametrize("child", [lambda m: m.layout.physical_shape, lambda m: m.tuple_shapes[0]])
def test_a_copy_of_an_ancestor_is_a_clear_and_a_merge(child):
    """That is how Google defines `CopyFrom`. upb's own short cut crashes here."""
    fields = {"element_type": 1, "tuple_shapes": [{"element_type": 2}]}
    ours, theirs = ShapeProto(**fields), googles(ShapeProto)(**fields)
    child(ours).CopyFrom(ours)
    child(theirs).Clear()
    child(theirs).MergeFrom(theirs)
    assert ours.SerializeToString() == theirs.SerializeToString()


def test_an_empty_list_sees_a_copy_unless_it_was_written_to():
    def run(cls):
        node = cls()
        inputs, attrs = node.input, node.attr
        attrs.clear()
        node.CopyFrom(cls(input=["a"], attr={"k": {}}))
        return list(inputs), list(attrs)

    assert run(NodeDef) == run(googles(NodeDef))


def test_a_oneof_that_the_bytes_switch_back_to_starts_empty():
    data = AttrValue(i=1).SerializeToString() + AttrValue(list={"i": [2]}).SerializeToString()

    def run(cls):
        value = cls(list={"i": [1]})
        numbers = value.list.i
        value.MergeFromString(data)
        return list(numbers), list(value.list.i)

    assert run(AttrValue) == run(googles(AttrValue))


def test_setdefault_gives_the_default_as_it_was_given():
    def run(cls):
        names = cls().ret
        return names.setdefault("a", b"x"), names.setdefault("a", "y")

    assert run(FunctionDef) == run(googles(FunctionDef))


def test_a_maps_merge_copies_into_the_values_that_are_held():
    def run(cls):
        node = cls(attr={"k": {"i": 1}})
        held = node.attr["k"]
        node.attr.MergeFrom(cls(attr={"k": {"f": 2}}).attr)
        return held is node.attr["k"], held.WhichOneof("value")

    assert run(NodeDef) == run(googles(NodeDef))


def test_a_maps_merge_replaces_a_value_of_which_only_a_part_is_held():
    def run(cls):
        node = cls(attr={"k": {"list": {"i": [1]}}})
        numbers = node.attr["k"].list.i
        node.attr.MergeFrom(cls(attr={"k": {"f": 2}}).attr)
        return list(numbers), node.SerializeToString()

    assert run(NodeDef) == run(googles(NodeDef))


def test_an_appended_ancestor_has_the_path_to_the_list():
    def run(cls):
        shape = cls(element_type=1)
        shape.layout.physical_shape.tuple_shapes.append(shape)
        return shape.SerializeToString()

    assert run(ShapeProto) == run(googles(ShapeProto))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda value: setattr(value, "b", 2**64),
        lambda value: setattr(value, "type", "\ud800"),
        lambda value: value.list.s.__setitem__(slice(None, None, 2), ["x"]),
    ],
)
def test_a_rare_mistake_has_upbs_error(mistake):
    with pytest.raises((OverflowError, ValueError)) as expected:
        mistake(googles(AttrValue)())
    with pytest.raises(expected.type):
        mistake(AttrValue())


def test_an_explicit_zero_on_the_wire_overwrites():
    tensor = TensorProto(version_number=3, tensor_shape={"unknown_rank": True})
    tensor.MergeFromString(b"\x18\x00\x12\x02\x18\x00")
    assert tensor == TensorProto(tensor_shape={})


@pytest.mark.parametrize("seed", range(5))
def test_handles_follow_their_elements_through_many_changes_to_a_long_list(seed):
    rng, graph = random.Random(seed), GraphDef(node=[{"name": str(i)} for i in range(300)])
    expected, held = [str(i) for i in range(300)], {n.name: n for n in graph.node[::2]}
    for step in range(300, 1500):
        index, kind = rng.randrange(len(expected)), rng.random()
        if kind < 0.45 and len(expected) > 5:
            del graph.node[index], expected[index]
        elif kind < 0.7:
            graph.node.insert(index, NodeDef(name=str(step)))
            expected.insert(index, str(step))
        elif kind < 0.8:
            held[str(step)] = graph.node.add(name=str(step))
            expected.append(str(step))
        elif kind < 0.81:
            assert [node.name for node in copy.copy(graph).node] == expected
        else:
            assert graph.node[index].name == expected[index]
    for name, node in held.items():
        node.op = name
    nodes = googles(GraphDef).FromString(graph.SerializeToString()).node
    assert [(n.name, n.op) for n in nodes] == [(n, n if n in held else "") for n in expected]
    assert all(node.name == name for name, node in held.items())


def test_python_code_that_changes_the_list_during_a_call_gets_an_error():
    graph = GraphDef(node=[{}] * 40)

    class Shrinking:
        def __index__(self):
            graph.node.pop()
            return 0

    for change in (
        lambda: graph.node.sort(key=lambda node: Shrinking().__index__()),
        lambda: graph.node.__delitem__(slice(Shrinking(), None)),
    ):
        with pytest.raises(ValueError, match="changed during"):
            change()
    node = NodeDef(attr={"a": {}, "b": {}})
    with pytest.raises(RuntimeError):
        for key in node.attr:
            del node.attr[key]


def test_threads_and_finalizers_can_share_a_message():
    graph = GraphDef(node=[{"name": "n" * 2000, "input": ["a"] * 20}] * 50)
    data = graph.SerializeToString()

    class Meddler:
        def __del__(self):
            del graph.node[:3]

    actions = [
        lambda: graph.ParseFromString(data),
        lambda: len(graph.node) < 200 and graph.MergeFromString(data),
        lambda: GraphDef.FromString(graph.SerializeToString()),
        lambda: graph.node.sort(key=lambda node: len(node.input)),
        lambda: [node.input.pop(0) for node in graph.node],
        lambda: graph.node.add().attr["k"].list.i.append(1),
        lambda: graph.node[7].CopyFrom(graph.node.pop(3)),
        lambda: setattr(cycle := Meddler(), "own", cycle),
    ]

    def work(seed):
        done = 0
        for action in random.Random(seed).choices(actions, k=400):
            try:
                action()
                done += 1
            except (IndexError, ValueError) as error:
                assert not isinstance(error, tfmsg.DecodeError)
        return done

    interval, threshold = sys.getswitchinterval(), gc.get_threshold()
    sys.setswitchinterval(1e-6)
    gc.set_threshold(5)
    try:
        with ThreadPoolExecutor(4) as threads:
            assert sum(threads.map(work, range(4))) > 800
    finally:
        sys.setswitchinterval(interval)
        gc.set_threshold(*threshold)


def test_googles_decode_error_catches_a_failed_parse():
    node = NodeDef(name="kept")
    with pytest.raises(GooglesDecodeError) as raised:
        node.ParseFromString(b"\x0a\x05a")
    assert isinstance(raised.value, message.DecodeError) and node.name == "kept"
    assert pickle.loads(pickle.dumps(raised.value)).field == "NodeDef.name"


@pytest.mark.parametrize("field", ["float_val", "int_val", "uint64_val", "bool_val", "string_val"])
@pytest.mark.parametrize(
    "values",
    [
        np.arange(3),
        np.ones(2),
        np.ones(2, bool),
        np.ones((2, 1)),
        np.array([2**40]),
        np.array([b"a"]),
    ]
    + [np.arange(6, dtype=">i2")[::2], np.ones(1, "float16"), b"ab", range(2), None],
    ids=repr,
)
def test_arrays_cross_as_in_upb(field, values):
    def run(cls):
        numbers = getattr(cls(), field)
        try:
            numbers.extend(values)
        except (TypeError, ValueError) as error:
            return type(error)
        return (
            np.array(numbers).dtype,
            np.array(numbers).tolist(),
            np.asarray(numbers, object).tolist(),
        )

    assert run(TensorProto) == run(googles(TensorProto))


@pytest.mark.filterwarnings("ignore:.*masked element")
@pytest.mark.parametrize("cls", [TensorProto, tfmsg.TensorProto, googles(TensorProto)])
def test_a_masked_value_is_not_taken_for_data(cls):
    masked = np.ma.masked_array([1, 2], [False, True])
    np.testing.assert_equal(list(cls(float_val=masked).float_val), [1, np.nan])
    with pytest.raises(TypeError):
        cls(int_val=masked)


@pytest.mark.parametrize("other", [np.array([1, 3]), [1, 2], (1, 2), [1], None], ids=repr)
def test_a_list_compares_as_in_upb(other):
    def run(cls):
        numbers, same = cls(int_val=[1, 2]).int_val, cls(int64_val=[1, 2]).int64_val
        return repr((numbers == other, numbers != other, numbers == same, numbers != same))

    assert run(TensorProto) == run(googles(TensorProto))


def test_an_empty_list_of_strings_is_an_array_of_strings():
    for cls, field in ((TensorProto, "string_val"), (NodeDef, "input")):
        ours, theirs = (np.array(getattr(one(), field)) for one in (cls, googles(cls)))
        assert ours.dtype == theirs.dtype


def test_an_iterator_that_has_ended_stays_so():
    inputs = NodeDef(input=["a"]).input
    names = iter(inputs)
    assert list(names) == ["a"]
    inputs.extend("bcd")
    assert list(names) == []


def test_lists_and_maps_have_googles_kinds():
    def kinds(cls):
        graph = cls(node=[{}])
        return [
            (type(one).__name__, isinstance(one, MutableSequence), isinstance(one, MutableMapping))
            + (hasattr(one, "add"), hasattr(one, "get_or_create"), hasattr(one, "__array__"))
            for one in (graph.node, graph.node[0].input, graph.node[0].attr)
        ]

    assert kinds(GraphDef) == kinds(googles(GraphDef))
    for cls in (type(GraphDef().node), message.Message, type("Own", (message.Message,), {})):
        with pytest.raises(TypeError):
            cls.FromString(b"") if hasattr(cls, "FromString") else cls()


def test_lists_and_maps_print_and_pickle_as_plain_ones():
    node = NodeDef(input=["a", "b", "a"], attr={"k": {"i": 1}})
    theirs = node.to_protobuf(googles(NodeDef))
    assert repr((node.input, node.attr)) == repr((theirs.input, theirs.attr))
    assert (node.input.index("b"), node.input.count("a")) == (1, 2)
    plain = [["a", "b", "a"], {"k": AttrValue(i=1)}]
    assert pickle.loads(pickle.dumps([node.input, node.attr])) == plain == [node.input, node.attr]
    for container in (node.input, node.attr):
        with pytest.raises(TypeError):
            hash(container)
    assert node.attr.popitem() == ("k", AttrValue(i=1)) and not node.attr


def test_the_three_kinds_of_class_convert_and_stay_independent():
    node = NodeDef(name="a", input=["x"])
    frozen, theirs = tfmsg.NodeDef.from_protobuf(node), node.to_protobuf(googles(NodeDef))
    copies = [
        NodeDef.from_protobuf(frozen),
        frozen.to_protobuf(NodeDef),
        NodeDef.from_protobuf(theirs),
    ]
    assert node.to_protobuf(tfmsg.NodeDef) == frozen == tfmsg.NodeDef(name="a", input=["x"])
    assert copies == [node] * 3 == GraphDef(node=[frozen, theirs, node]).node
    assert tfmsg.GraphDef(node=[node]).node[0] == frozen
    for one in (node, *copies):
        one.input.append("y")
    assert frozen.input == ["x"] and copies == [NodeDef(name="a", input=["x", "y"])] * 3
    for convert in (
        lambda: GraphDef.from_protobuf(frozen),
        lambda: GraphDef.from_protobuf(theirs),
        lambda: tfmsg.GraphDef.from_protobuf(node),
        lambda: node.to_protobuf(tfmsg.GraphDef),
        lambda: frozen.to_protobuf(GraphDef),
    ):
        with pytest.raises(TypeError):
            convert()


def test_whatever_takes_a_message_takes_these(tmp_path):
    space = XSpace()
    plane = space.planes.add(name="/host:CPU")
    plane.event_metadata[1].name = "op"
    plane.lines.add().events.add(metadata_id=1, duration_ps=5)
    assert tfmsg.open_trace(space).num_events == 1
    assert tfmsg.Any.pack(space).unpack().planes[0].name == "/host:CPU"
    tensor = TensorProto(dtype="DT_INT32", int_val=[7], tensor_shape={"dim": [{"size": 2}]})
    assert tfmsg.to_numpy(tensor).tolist() == [7, 7]
    example = Example(features={"feature": {"x": {"int64_list": {"value": [1]}}}})
    with tfmsg.RecordWriter(tmp_path / "a.tfrecord") as writer:
        writer.write(example)
    assert list(map(Example.FromString, tfmsg.read_records(tmp_path / "a.tfrecord"))) == [example]


def test_records_are_read_as_these_classes(tmp_path):
    path, names = tmp_path / "a.tfrecord", ["a", "b", "c"]
    with tfmsg.RecordWriter(path) as writer:
        for name in names:
            writer.write(googles(NodeDef)(name=name).SerializeToString())
    expected = [NodeDef(name=name) for name in names]
    source = pickle.loads(pickle.dumps(tfmsg.RecordSource(path, NodeDef)))
    source[0].name = next(tfmsg.read_records(path, NodeDef)).name = "changed"
    assert list(tfmsg.read_records(path, NodeDef)) == list(source) == expected
    assert [source[0], *source.__getitems__([1, 2])] == expected
    assert repr(source).endswith("3 records, tensorflow.NodeDef)")
    for read in (tfmsg.read_records, tfmsg.RecordSource):
        with pytest.raises(TypeError):
            read(path, message.Message)
