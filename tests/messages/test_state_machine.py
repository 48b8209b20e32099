"""Random builder calls, on tfmsg and on a model that Google's runtime holds.

The model is a list of trees. A live nested builder is a tree and a path into it. When its place is
cleared, replaced or removed, its values move to a tree of their own.
"""

from dataclasses import dataclass
from random import Random

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

import tfmsg
from messages.generated import (
    assign,
    canonical,
    is_map,
    map_fields,
    put,
    random_message,
    random_value,
    same,
)
from oracle import google_class

TYPES = tfmsg.message_types()


@dataclass
class Handle:
    builder: tfmsg.Builder
    tree: object
    path: tuple = ()  # Steps of (field name, index or key or None).

    @property
    def model(self):
        message = self.tree
        for name, place in self.path:
            message = getattr(message, name) if place is None else getattr(message, name)[place]
        return message


def copy_of(message):
    return type(message).FromString(canonical(message))


def ours(value):
    return (
        tfmsg.message_type(value.DESCRIPTOR.full_name).parse(canonical(value))
        if hasattr(value, "DESCRIPTOR")
        else value
    )


class Session:
    def __init__(self, name):
        self.handles = [Handle(tfmsg.message_type(name).new_builder(), google_class(name)())]
        self.built = []

    def below(self, parent):
        """Each handle under `parent`, with the first step of the way to it."""
        depth = len(parent.path)
        return [
            (handle, *handle.path[depth])
            for handle in self.handles
            if handle.tree is parent.tree
            and handle.path[:depth] == parent.path
            and len(handle.path) > depth
        ]

    def detach(self, parent, lost):
        trees, depth = {}, len(parent.path) + 1
        for handle, name, place in self.below(parent):
            if lost(name, place):
                child = Handle(None, handle.tree, handle.path[:depth])
                handle.tree = trees.setdefault((name, place), copy_of(child.model))
                handle.path = handle.path[depth:]

    def renumber(self, parent, field, start, change):
        depth = len(parent.path)
        for handle, name, index in self.below(parent):
            if name == field.name and index >= start:
                handle.path = (
                    *handle.path[:depth],
                    (name, index + change),
                    *handle.path[depth:][1:],
                )

    def detach_rivals(self, parent, field):
        rivals = field.containing_oneof.fields if field.containing_oneof else ()
        self.detach(parent, lambda name, _: name != field.name and name in [f.name for f in rivals])

    def detach_for_merge(self, parent, other):
        """A merge replaces map entries and the other members of a oneof, at any depth."""
        for field, value in other.ListFields():
            self.detach_rivals(parent, field)
            if is_map(field):
                self.detach(parent, lambda name, key, f=field, v=value: name == f.name and key in v)
            elif field.message_type and not field.is_repeated:
                child = Handle(None, parent.tree, (*parent.path, (field.name, None)))
                self.detach_for_merge(child, value)

    def adopt(self, parent, builder, field, place):
        self.handles.append(Handle(builder, parent.tree, (*parent.path, (field.name, place))))

    def whole_call(self, random, at):
        choice = random.randrange(5)
        if choice == 0:
            self.detach(at, lambda *_: True)
            at.builder.clear()
            at.model.Clear()
        elif choice == 1:
            self.handles.append(Handle(at.builder.clone(), copy_of(at.model)))
        else:
            other = random_message(random, at.model.DESCRIPTOR.full_name, 1)
            given = random.choice([ours(other), ours(other).to_builder(), canonical(other)])
            if choice == 2 and at.model.ByteSize() < 2000:
                other, given = copy_of(at.model), at.builder
            self.detach_for_merge(at, other)
            at.builder.merge_from(given)
            at.model.MergeFrom(other)

    def singular_call(self, random, at, field, call):
        value = random_value(random, field, 2)
        choice = random.choice(
            ["set", "merge", "builder", "builder"] if field.message_type else [""]
        )
        self.detach_rivals(at, field)
        if choice == "builder":
            getattr(at.model, field.name).SetInParent()
            self.adopt(at, call("get_{}_builder"), field, None)
        elif choice == "merge":
            self.detach_for_merge(Handle(None, at.tree, (*at.path, (field.name, None))), value)
            call("merge_{}", ours(value))
            getattr(at.model, field.name).SetInParent()
            getattr(at.model, field.name).MergeFrom(value)
        else:
            self.detach(at, lambda name, _: name == field.name)
            way = random.randrange(3)
            if way == 0:
                setattr(at.builder, field.name, ours(value))
            elif way == 1:
                at.builder.set_field(field.name, ours(value))
            else:
                call("set_{}", ours(value))
            assign(at.model, field, value)

    def list_call(self, random, at, field, call):
        items, value = getattr(at.model, field.name), random_value(random, field, 1)
        choices = ["add", "add_all", *["set"] * bool(items)]
        if field.message_type:
            choices += [
                "insert",
                "add_builder",
                "add_builder",
                *["remove", "builder"] * bool(items),
            ]
        choice = random.choice(choices)
        index = random.randrange(len(items) + (choice not in ("set", "remove", "builder")))
        if choice == "add":
            call("add_{}", ours(value))
            items.append(value)
        elif choice == "add_all":
            call("add_all_{}", iter([ours(value)] * 2))
            items.extend([value] * 2)
        elif choice == "builder":
            self.adopt(at, call("get_{}_builder", index), field, index)
        elif choice in ("insert", "add_builder"):
            self.renumber(at, field, index, 1)
            items.insert(index, value if choice == "insert" else type(value)())
            if choice == "insert":
                call("add_{}", index, ours(value))
            else:
                self.adopt(at, call("add_{}_builder", index), field, index)
        else:
            self.detach(at, lambda *step: step == (field.name, index))
            del items[index]
            if choice == "set":
                call("set_{}", index, ours(value))
                items.insert(index, value)
            else:
                call("remove_{}", index)
                self.renumber(at, field, index, -1)
        assert call("get_{}_count") == len(items)

    def map_call(self, random, at, field, call):
        entries, (key_field, value_field) = getattr(at.model, field.name), map_fields(field)
        key = random.choice([*sorted(entries), random_value(random, key_field, 0)])
        value = random_value(random, value_field, 1)
        assert call("contains_{}", key) == (key in entries)
        choices = ["put", "put_all", "remove", *["builder"] * 3 * bool(value_field.message_type)]
        choice = random.choice(choices)
        if choice == "builder":
            entries.get_or_create(key)
            self.adopt(at, call("put_{}_builder_if_absent", key), field, key)
            return
        self.detach(at, lambda *step: step == (field.name, key))
        if choice == "remove":
            call("remove_{}", key)
            if key in entries:
                del entries[key]
        else:
            arguments = (key, ours(value)) if choice == "put" else ({key: ours(value)},)
            call(choice + "_{}", *arguments)
            put(at.model, field, key, value)

    def step(self, random):
        at = random.choice(self.handles[-4:] + self.handles[:1])
        fields = list(at.model.DESCRIPTOR.fields)
        if not fields or random.random() < 0.15:
            return self.whole_call(random, at)
        # Fields with live builders are where the rules are hard, so those come up most.
        live = [at.model.DESCRIPTOR.fields_by_name[name] for _, name, _ in self.below(at)]
        nested = [field for field in fields if field.message_type]
        field = random.choice(random.choice([live or nested or fields, nested or fields, fields]))

        def call(pattern, *arguments):
            return getattr(at.builder, pattern.format(field.name.lower()))(*arguments)

        if random.random() < 0.1:
            self.detach(at, lambda name, _: name == field.name)
            call("clear_{}")
            return at.model.ClearField(field.name)
        if is_map(field):
            return self.map_call(random, at, field, call)
        shaped_call = self.list_call if field.is_repeated else self.singular_call
        return shaped_call(random, at, field, call)

    def check(self, handles):
        for handle in handles:
            message = handle.builder.build()
            assert same(message, handle.model), f"{handle.path}\n{message!r}\n{handle.model}"
            self.built.append((message, message.to_bytes()))
        del self.built[:-40]
        assert all(message.to_bytes() == data for message, data in self.built)


class Builders(RuleBasedStateMachine):
    @initialize(name=st.sampled_from(TYPES))
    def start(self, name):
        self.session = Session(name)

    # A build may tidy the builder's insides, so calls also come several in a row.
    @rule(seeds=st.lists(st.integers(0, 2**32), min_size=1, max_size=4))
    def call(self, seeds):
        for seed in seeds:
            self.session.step(Random(seed))

    @invariant()
    def agree_and_earlier_builds_are_unchanged(self):
        self.session.check(self.session.handles)


TestBuilders = Builders.TestCase
TestBuilders.settings = settings(
    max_examples=60,
    stateful_step_count=20,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


@pytest.mark.parametrize("name", TYPES)
def test_a_seeded_run_agrees_for_each_type(name):
    random, session = Random(name), Session(name)
    for _ in range(60):
        session.step(random)
        session.check(random.sample(session.handles, random.randrange(2)))
    session.check(session.handles)
