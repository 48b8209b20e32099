"""`to_bytes()` of a deep message, where sizing each level anew would multiply the time."""

from collections.abc import Iterator

from benchmarks import upb
from benchmarks.clock import Clock
from benchmarks.comparison import LINEAR, Row, within
from benchmarks.inputs import Inputs
from benchmarks.making.framing import field_header
from benchmarks.measure import in_turns

LEAVES = 1_000_000
LISTS = 45  # Each is two levels: a StructuredValue and its ListValue.


def rows(_: Inputs) -> Iterator[Row]:
    job = f"`to_bytes()` of a million values, {2 * LISTS} levels deep"
    calls = (write, LEAVES, LISTS), (write, LEAVES, 1), (write, LEAVES // 4, LISTS)
    deep, shallow, quarter = in_turns(*calls, runs=5)
    for peer_name, peer, target in (
        ("tfmsg, 2 levels deep", shallow, within(1.5)),
        ("tfmsg on a quarter, × 4", quarter.scaled(4), LINEAR),
    ):
        yield Row(job, deep, peer_name, peer, [target], equal=deep.answer and peer.answer)


def write(clock: Clock, leaves: int, lists: int) -> bool:
    """Answers whether the bytes that were parsed came back."""
    from tfmsg import StructuredValue

    value_type = upb.message_type("tensorflow.StructuredValue")
    list_value = value_type.DESCRIPTOR.fields_by_name["list_value"]
    values = list_value.message_type.fields_by_name["values"]
    data = value_type(string_value="leaf").SerializeToString()
    for count in [leaves] + [1] * (lists - 1):
        data = (field_header(values.number, len(data)) + data) * count
        data = field_header(list_value.number, len(data)) + data
    message = StructuredValue.parse(data)
    with clock:
        written = message.to_bytes()
    return written == data
