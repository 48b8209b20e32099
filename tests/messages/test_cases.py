"""Inputs with the answers of Google's runtime. `either` marks those on which runtimes disagree."""

import json

import pytest

import tfmsg
from messages.generated import canonical, is_map, same
from oracle import ROOT, google_class


def cases(name, keep):
    loaded = json.loads((ROOT / "tests/cases" / name).read_text(encoding="utf-8"))
    return pytest.mark.parametrize("case", list(filter(keep, loaded)), ids=lambda c: c["name"])


def valid(case):
    return not case.get("error") and not case.get("either")


def invalid(case):
    return case.get("error") and not case.get("either")


def read(case):
    cls = tfmsg.message_type(case["type"])
    if "hex" in case:
        return cls.parse(bytes.fromhex(case["hex"]))
    return getattr(cls, f"from_{case['format']}")(case["input"])


def expected(case):
    return google_class(case["type"]).FromString(bytes.fromhex(case["canonical_hex"]))


def has_several_entries(message):
    for field, value in message.ListFields():
        if is_map(field) and len(value) > 1:
            return True
        children = value.values() if is_map(field) else value if field.is_repeated else [value]
        if any(hasattr(c, "ListFields") and has_several_entries(c) for c in children):
            return True
    return False


def check_bytes(case):
    message = read(case)
    if has_several_entries(expected(case)):
        assert same(message, expected(case))
    else:
        assert message.to_bytes().hex() == case["canonical_hex"]
    assert message.byte_size() == len(canonical(expected(case)))


@cases("wire.json", valid)
def test_bytes_are_written_back_in_canonical_form(case):
    check_bytes(case)


@cases("typed.json", valid)
def test_typed_input_gives_the_canonical_bytes(case):
    check_bytes(case)


@cases("wire.json", lambda case: valid(case) and "text" in case)
def test_text_is_googles(case):
    assert read(case).to_text() == case["text"]


@cases("wire.json", lambda case: valid(case) and "json" in case)
def test_json_is_googles(case):
    assert json.loads(read(case).to_json(preserving_proto_field_name=True)) == case["json"]


@cases("wire.json", lambda case: valid(case) and "json" not in case)
def test_a_value_with_no_json_form_is_refused(case):
    message = read(case)
    with pytest.raises(ValueError):
        message.to_json()


@cases("wire.json", invalid)
def test_bad_bytes_are_refused_with_an_offset(case):
    kinds = {"truncated": tfmsg.TruncatedError, "depth": tfmsg.LimitError}
    kind = kinds.get(case["name"].split("-")[0], tfmsg.DecodeError)
    if case["name"] == "truncated-in-packed-varint":
        kind = tfmsg.DecodeError  # The field has all the bytes that its length promises.
    with pytest.raises(kind) as caught:
        read(case)
    assert 0 <= caught.value.offset <= len(case["hex"]) // 2


@cases("typed.json", invalid)
def test_bad_typed_input_is_refused_with_a_line_and_column(case):
    with pytest.raises(tfmsg.DecodeError, match=r"line \d+, column \d+"):
        read(case)


def check_disputed(case):
    try:
        message = read(case)
    except tfmsg.DecodeError as error:
        assert error.offset is not None or "line" in str(error)
    else:
        assert type(message).parse(message.to_bytes()) == message


@cases("wire.json", lambda case: case.get("either"))
def test_disputed_bytes_give_a_stable_message_or_a_placed_error(case):
    check_disputed(case)


@cases("typed.json", lambda case: case.get("either"))
def test_disputed_typed_input_gives_a_stable_message_or_a_placed_error(case):
    check_disputed(case)
