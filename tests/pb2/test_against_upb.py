"""A state machine does the same to `tfmsg.pb2` and to upb, while it holds handles into both.

It is seeded and quick. For a long run on fresh random input, which prints how much it has done:

    TFMSG_PB2_SECONDS=3600 pytest -s tests/pb2/test_against_upb.py
"""

import collections
import copy
import os
import pickle
import random
import time
from typing import Any, NamedTuple

import pytest
from google.protobuf import message as google_message
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from oracle import google_class
from tfmsg import _native

pytestmark = pytest.mark.filterwarnings("ignore:pop index out of range")

ROOTS = [
    *(f"tensorflow.{name}" for name in ("AttrValue", "NodeDef", "NameAttrList", "GraphDef")),
    *(f"tensorflow.{name}" for name in ("CollectionDef", "Example", "Event", "StructuredValue")),
    *(f"tensorflow.{name}" for name in ("FullTypeDef", "ConfigProto", "FunctionDef")),
    *("tensorflow.CollectionDef.AnyList", "tensorflow.profiler.XPlane", "tflite.ModelFlags"),
]
UNKNOWN = [b"\xf8\x7f\x07", b"\xfa\x7f\x02hi", b"\xf5\x7f\x01\x02\x03\x04"]
MISFITS = [None, "x", b"\xff", 1.5, True, -1, 2**31, 2**64, [], "\ud800"]
SEEDS = st.integers(0, 2**32)
DONE = collections.Counter()


class Pair(NamedTuple):
    ours: Any
    theirs: Any
    # Of a list or a map.
    field: Any = None
    # The root that it came from, and how far below. An ancestor has the same root, and less depth.
    family: int = -1
    depth: int = 0


def is_map(field):
    return field.message_type is not None and field.message_type.GetOptions().map_entry


def state(value):
    """All that can be read through a handle. Serializing would hide a list that has not settled."""
    if hasattr(value, "ListFields"):
        oneofs = [value.WhichOneof(oneof.name) for oneof in value.DESCRIPTOR.oneofs]
        return oneofs, [(field.name, state(child)) for field, child in value.ListFields()]
    if hasattr(value, "items"):
        return {key: state(child) for key, child in value.items()}
    if isinstance(value, list | tuple) or hasattr(value, "extend"):
        return [state(child) for child in value]
    return repr(value)


def kind_of(error):
    if isinstance(error, google_message.DecodeError):
        return "DecodeError"
    return next(cls for cls in type(error).__mro__ if cls.__module__ == "builtins")


def scalar(rng, field):
    if field.enum_type:
        return getattr(rng.choice(field.enum_type.values), rng.choice(["name", "number"]))
    return rng.choice(
        {
            field.CPPTYPE_BOOL: [False, True],
            field.CPPTYPE_FLOAT: [0.0, -0.0, 0.1, 3, 1e10, float("inf")],
            field.CPPTYPE_DOUBLE: [0.0, -0.0, 0.1, 3, 1e-300, 1 / 3],
            field.CPPTYPE_STRING: [b"", b"a", b"\xff"]
            if field.type == field.TYPE_BYTES
            else ["", "a", b"b", "a name that is not stored inline: é"],
        }.get(field.cpp_type, [0, 1, 2, 3, 2**31 - 1])
    )


def given(rng, field):
    """Mostly a value that suits."""
    return rng.choice(MISFITS) if rng.random() < 0.06 else scalar(rng, field)


def keywords(rng, descriptor, levels=2):
    def one(field):
        return (
            keywords(rng, field.message_type, levels - 1)
            if field.message_type
            else scalar(rng, field)
        )

    def whole(field):
        if is_map(field):
            key, value = field.message_type.fields
            return {scalar(rng, key): one(value) for _ in range(rng.randrange(3))}
        return [one(field) for _ in range(rng.randrange(3))] if field.is_repeated else one(field)

    fields = [field for field in descriptor.fields if levels > 0 or not field.message_type]
    return {f.name: whole(f) for f in rng.sample(fields, min(len(fields), rng.randrange(4)))}


def new_pair(rng, descriptor, levels=2):
    fields, name = keywords(rng, descriptor, levels), descriptor.full_name
    return Pair(_native.mutable_type(name)(**fields), google_class(name)(**fields))


def scratch_copy(pair):
    if pair.field is None:
        return copy.deepcopy(pair.theirs)
    container = getattr(google_class(pair.field.containing_type.full_name)(), pair.field.name)
    container.MergeFrom(pair.theirs)
    return container


class Machine(RuleBasedStateMachine):
    @initialize(name=st.sampled_from(ROOTS), seed=SEEDS)
    def start(self, name, seed):
        DONE["examples"] += 1
        rng, descriptor = random.Random(seed), google_class(name).DESCRIPTOR
        self.held = [new_pair(rng, descriptor, 3)._replace(family=family) for family in (0, 1)]
        for _ in range(6):
            self.take_handle(rng.random())

    def choose(self, seed, wanted=lambda pair: pair.field is None):
        rng, pairs = random.Random(seed), list(filter(wanted, self.held))
        return rng, rng.choice(pairs) if pairs else None

    def both(self, pair, action, *arguments):
        """Act on both sides. upb can leave a part of a call that raises, so it gets a copy."""
        DONE["calls"] += 1
        ours = [value.ours if isinstance(value, Pair) else value for value in arguments]
        theirs = [value.theirs if isinstance(value, Pair) else value for value in arguments]
        try:
            result = action(pair.ours, *ours)
        except Exception as error:
            DONE["refusals"] += 1
            with pytest.raises(Exception) as expected:
                action(scratch_copy(pair), *theirs)
            assert kind_of(error) == kind_of(expected.value)
            return None
        expected = action(pair.theirs, *theirs)
        assert state(result) == state(expected)
        return Pair(result, expected, None, pair.family, pair.depth + 1)

    def hold(self, pair, field=None):
        if pair and (field or hasattr(pair.theirs, "ListFields")) and pair.depth < 10:
            for known in self.held:
                assert (known.ours is pair.ours) == (known.theirs is pair.theirs)
            self.held.append(pair._replace(field=field))

    def source(self, rng, descriptor):
        """A held message of the type, or a new one."""
        small = [pair for pair in self.held if not pair.field and pair.theirs.ByteSize() < 1500]
        same = [pair for pair in small if pair.theirs.DESCRIPTOR is descriptor]
        return rng.choice(same) if same and rng.random() < 0.5 else new_pair(rng, descriptor)

    def to_copy(self, rng, target, descriptor):
        # upb tells an empty list that once had elements from one that never had.
        self.held = [held for held in self.held if not held.field or len(held.theirs)]
        other = self.source(rng, descriptor)
        # It crashes on a copy of an ancestor.
        is_above = other.family == target.family and other.depth < target.depth
        return new_pair(rng, descriptor) if is_above else other

    def element(self, rng, field):
        return self.source(rng, field.message_type) if field.message_type else given(rng, field)

    @rule(seed=SEEDS)
    def take_handle(self, seed):
        rng, pair = self.choose(seed, lambda pair: True)
        if pair is None:
            return
        if pair.field is None:
            fields = [f for f in pair.theirs.DESCRIPTOR.fields if f.message_type or f.is_repeated]
            present = [field for field, _ in pair.theirs.ListFields() if field in fields]
            if fields:
                field = rng.choice(present if present and rng.random() < 0.5 else fields)
                self.hold(
                    self.both(pair, getattr, field.name), field if field.is_repeated else None
                )
        elif is_map(pair.field):
            key = given(rng, pair.field.message_type.fields[0])
            self.hold(self.both(pair, rng.choice([lambda m, k: m[k], lambda m, k: m.get(k)]), key))
        else:
            size = len(pair.theirs)
            self.hold(self.both(pair, lambda xs, i: xs[i], rng.randint(-size - 1, size)))

    @rule(seed=SEEDS)
    def take_handles(self, seed):
        for nth in range(3):
            self.take_handle(seed + nth)

    @rule(seed=SEEDS)
    def drop_handle(self, seed):
        if len(self.held) > 3:
            del self.held[seed % len(self.held)]

    @rule(seed=SEEDS)
    def use_field(self, seed):
        rng, pair = self.choose(seed)
        if pair is None or not (descriptor := pair.theirs.DESCRIPTOR).fields:
            return
        scalars = [f for f in descriptor.fields if not f.message_type and not f.is_repeated]
        if scalars and rng.random() < 0.6:
            field = rng.choice(scalars)
            self.both(pair, setattr, field.name, given(rng, field))
            return
        name = rng.choice([*descriptor.fields_by_name, *descriptor.oneofs_by_name, "nothing"])
        method = rng.choice(["ClearField", "ClearField", "HasField", "WhichOneof"])
        self.both(pair, lambda m: getattr(m, method)(name))

    @rule(seed=SEEDS)
    def combine(self, seed):
        rng, pair = self.choose(seed)
        if pair is None:
            return
        other = self.source(rng, pair.theirs.DESCRIPTOR)
        method = rng.choice(
            ["CopyFrom", "MergeFrom", "MergeFromString", "ParseFromString", "__eq__"]
        )
        if method.endswith("String"):
            parts = [self.source(rng, pair.theirs.DESCRIPTOR) for _ in range(rng.randrange(2))]
            data = b"".join(part.theirs.SerializeToString() for part in [other, *parts])
            if parts and method == "MergeFromString":
                # Where one input sets a oneof twice, upb's detached handle has the first part too.
                self.held = [
                    p for p in self.held if p.family != pair.family or p.depth <= pair.depth
                ]
            other = data + rng.choice([b"", b"", b"\xff", *UNKNOWN])
        elif method == "CopyFrom":
            other = self.to_copy(rng, pair, pair.theirs.DESCRIPTOR)
        self.both(pair, lambda m, other: getattr(m, method)(other), other)

    @rule(seed=SEEDS)
    def use_whole(self, seed):
        rng, pair = self.choose(seed)
        if pair is None:
            return
        method = rng.choice(["Clear", "SetInParent", "DiscardUnknownFields", "ByteSize"])
        self.both(pair, lambda m: getattr(m, method)())
        clone = rng.choice([copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
        self.held.append(Pair(clone(pair.ours), copy.deepcopy(pair.theirs), None, 2 + seed))

    @rule(seed=SEEDS)
    def serialize(self, seed):
        if pair := self.choose(seed)[1]:
            self.assert_same_bytes(pair)

    def assert_same_bytes(self, pair):
        parsed = type(pair.theirs).FromString(pair.ours.SerializeToString())
        assert parsed.SerializeToString(True) == pair.theirs.SerializeToString(True)

    @rule(seed=SEEDS)
    def use_any(self, seed):
        rng, pair = self.choose(seed, lambda pair: hasattr(pair.theirs, "Pack"))
        if pair:
            # With no map, so that the bytes are the same.
            descriptor = google_class(
                rng.choice(["tensorflow.FullTypeDef", "tensorflow.VersionDef"])
            ).DESCRIPTOR
            other = self.source(rng, descriptor)
            self.both(pair, lambda packed: (packed.Is(descriptor), packed.TypeName()))
            if rng.random() < 0.5:
                self.both(pair, lambda packed, other: packed.Pack(other), other)
            else:
                other = new_pair(rng, descriptor)
                self.both(pair, lambda packed, other: (packed.Unpack(other), other), other)

    @rule(seed=SEEDS, count=st.integers(1, 4))
    def use_list(self, seed, count):
        rng, pair = self.choose(seed, lambda pair: pair.field and not is_map(pair.field))
        for _ in range(count if pair else 0):
            self.change_list(rng, pair)

    def change_list(self, rng, pair):
        field, size = pair.field, len(pair.theirs)
        index, value = rng.randint(-size - 1, size), self.element(rng, field)
        ends = (rng.choice([None, rng.randint(-size - 1, size + 1)]) for _ in range(2))
        part, reverse = slice(*ends, rng.choice([None, None, 2, -1, -3])), rng.random() < 0.5
        if not range(size)[part]:
            part = slice(part.start, part.stop)  # upb corrupts a list on an empty extended slice.
        many = rng.choice([0, 2, 2, 30 if size < 30 else 1])
        if field.message_type:
            pairs = [new_pair(rng, field.message_type, 0) for _ in range(many)]
            values = Pair([one.ours for one in pairs], [one.theirs for one in pairs])
            fields = keywords(rng, field.message_type, 1)
            own = [(lambda xs: xs.add(**fields),), (lambda xs: xs.add(),)]
        else:
            values = [scalar(rng, field) for _ in range(many)] + [given(rng, field)] * (many == 2)
            own = [
                (lambda xs: xs.__setitem__(index, value),),
                (lambda xs: xs.__setitem__(part, values),),
                (lambda xs: xs.sort(reverse=reverse),),
            ]
        actions = [
            (lambda xs, value: xs.append(value), value),
            (lambda xs, value: xs.insert(index, value), value),
            (lambda xs, value: xs.remove(value), value),
            (lambda xs, value: value in xs, value),
            *[(lambda xs, values: xs.extend(values), values)] * 3,
            *[(lambda xs: xs.__delitem__(index),)] * 3,
            (lambda xs: xs.__delitem__(part),),
            (lambda xs: xs[part],),
            (lambda xs: xs[index],),
            (lambda xs: xs.pop(index),),
            (lambda xs: xs.sort(key=lambda x: len(str(state(x))), reverse=reverse),),
            (lambda xs: xs.reverse() if reverse else xs.clear(),),
        ]
        self.hold(self.both(pair, *rng.choice(actions + own)))

    @rule(seed=SEEDS)
    def use_map(self, seed):
        rng, pair = self.choose(seed, lambda pair: pair.field and is_map(pair.field))
        if pair is None:
            return
        key_field, field = pair.field.message_type.fields
        key, value = scalar(rng, key_field), self.element(rng, field)
        owner = self.to_copy(rng, pair, pair.field.containing_type)
        other = Pair(getattr(owner.ours, pair.field.name), getattr(owner.theirs, pair.field.name))
        actions = [
            (lambda m, value: m.__setitem__(key, value), value),
            (lambda m, value: m.setdefault(key, value), value),
            (lambda m, value: m.update({key: value}), value),
            (lambda m, other: m.MergeFrom(other), other),
            (lambda m: m.MergeFrom(m),),
            (lambda m, other: m == other, other),
            (lambda m: m.__delitem__(key),),
            (lambda m: m.pop(key),),
            (lambda m: (key in m, len(m), sorted(m)),),
            (lambda m: m.clear(),),
        ]
        self.hold(self.both(pair, *rng.choice(actions)))

    @invariant()
    def every_handle_reads_the_same(self):
        DONE["steps"] += 1
        for pair in self.held:
            assert state(pair.ours) == state(pair.theirs)

    def teardown(self):
        for pair in getattr(self, "held", []):
            if pair.field is None:
                self.assert_same_bytes(pair)


def test_both_runtimes_agree():
    seconds, started = float(os.environ.get("TFMSG_PB2_SECONDS", 0)), time.monotonic()
    chosen = settings(
        max_examples=100,
        stateful_step_count=40,
        derandomize=not seconds,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    while not DONE or time.monotonic() - started < seconds:
        run_state_machine_as_test(Machine, settings=chosen)
        print(f"{time.monotonic() - started:.0f} s: {dict(DONE)}", flush=True)
    assert DONE["calls"] > 4 * DONE["refusals"] > 0
