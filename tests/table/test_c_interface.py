"""The rules of Arrow's C stream interface and of its capsules, in both directions."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow
import pytest

import tfmsg
from records.framed import Example, example, frames, rows_of

from ..trace.spaces import SAMPLE, bytes_of, event

RECORDS = frames(example(id=[index], title=[b"t"]) for index in range(4))
FEATURES = {"id": "int64", "title": "string"}


class Holder:
    """Gives the same capsule each time."""

    def __init__(self, capsule):
        self.capsule = capsule

    def __arrow_c_stream__(self, requested_schema=None):
        return self.capsule


@pytest.fixture
def table():
    return tfmsg.read_examples(RECORDS, FEATURES, batch_size=1)


@pytest.fixture
def written(tmp_path):
    def write(table):
        tfmsg.write_examples(table, tmp_path / "out")
        return rows_of(map(Example.FromString, tfmsg.read_records(tmp_path / "out")))

    return write


def test_a_capsule_that_nobody_takes_releases_its_stream():
    source = frames([example(id=[1])])
    references = sys.getrefcount(source)
    capsule = tfmsg.read_examples(source, FEATURES).__arrow_c_stream__()
    assert sys.getrefcount(source) > references
    del capsule
    tfmsg.Limits()  # PyO3 lets go of a Python object at the next call into the module.
    assert sys.getrefcount(source) == references


def test_a_stream_outlives_its_capsule_and_a_batch_its_stream(table):
    reader = pyarrow.RecordBatchReader.from_stream(Holder(table.__arrow_c_stream__()))
    with ThreadPoolExecutor(1) as other_thread:
        batches = [reader.read_next_batch(), other_thread.submit(reader.read_next_batch).result()]
        other_thread.submit(reader.close).result()
    del reader
    assert [batch["id"].to_pylist() for batch in batches] == [[0], [1]]


def test_streams_that_are_left_open_do_not_disturb_the_exit():
    script = """
import sys, pyarrow, tfmsg
table = tfmsg.open_trace(open(sys.argv[1], "rb").read()).events()
capsule, reader = table.__arrow_c_stream__(), pyarrow.RecordBatchReader.from_stream(table)
batch = reader.read_next_batch()
"""
    done = subprocess.run([sys.executable, "-c", script, SAMPLE], capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_request_for_other_types_is_met_or_left_to_the_consumer(table):
    wanted = pyarrow.schema({"id": pyarrow.int32(), "title": pyarrow.large_string()})
    assert pyarrow.table(table, schema=wanted).schema == wanted


def test_a_request_for_another_number_of_fields_is_refused(table):
    with pytest.raises(ValueError, match="fields"):
        table.__arrow_c_stream__(pyarrow.schema({"id": pyarrow.int64()}).__arrow_c_schema__())


def test_a_failure_to_read_has_the_code_of_an_io_error(tmp_path):
    (path := tmp_path / "train").write_bytes(RECORDS)
    table = tfmsg.read_examples(path, FEATURES)
    path.unlink()
    with pytest.raises(OSError, match="train"):
        pyarrow.table(table)


@pytest.mark.parametrize("query", [("events", "stats"), ("top", "group_by")], ids=lambda q: q[0])
def test_a_nul_in_a_columns_name_is_spelled_out(query):
    method, option = query
    trace = tfmsg.open_trace(bytes_of(event("a", **{"x\0y": 7})))
    assert pyarrow.table(getattr(trace, method)(**{option: ["x\0y"]}))["x\\0y"].to_pylist() == [7]


PAIRS = [[1, 2], [3, 4], None, [5, 6], [7, 8]]
TEXTS = [b"a", b"b" * 20, None, b"c" * 30, b"d"]
ARRAYS = {
    "bool": pyarrow.array([True, False, None, True, False]),
    "list": pyarrow.array(PAIRS),
    "large list": pyarrow.array(PAIRS, pyarrow.large_list(pyarrow.int8())),
    "fixed-size list": pyarrow.array(PAIRS, pyarrow.list_(pyarrow.int64(), 2)),
    "list view": pyarrow.array(PAIRS[::-1], pyarrow.list_view(pyarrow.int64())).take([4, 3, 2, 1]),
    "large list view": pyarrow.array(PAIRS, pyarrow.large_list_view(pyarrow.int64())),
    "sliced items": pyarrow.FixedSizeListArray.from_arrays(pyarrow.array(range(13))[3:], 2),
    "binary view": pyarrow.array(TEXTS, pyarrow.binary_view()),
    "null in a dictionary": pyarrow.array(TEXTS).dictionary_encode(null_encoding="encode"),
    "unaligned": pyarrow.Array.from_buffers(
        pyarrow.int64(), 5, [None, pyarrow.py_buffer(bytes(range(41)))[1:]]
    ),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_an_offset_counts_in_a_column_and_in_the_struct_above_it(written, name):
    array = ARRAYS[name]
    values = array.to_pylist()[1:4]
    expected = [{"x": v if v is None or isinstance(v, list) else [v]} for v in values]
    assert written(pyarrow.table({"x": array})[1:4]) == expected
    rows = pyarrow.StructArray.from_arrays([array], ["x"])[1:4]
    assert written(pyarrow.chunked_array([rows])) == expected


def test_a_capsule_is_taken_only_once(written):
    holder = Holder(pyarrow.table({"x": [1]}).__arrow_c_stream__())
    assert written(holder) == [{"x": [1]}]
    with pytest.raises(ValueError, match="released"):
        written(holder)


def test_a_capsule_of_another_name_is_refused(written, table):
    with pytest.raises(ValueError, match="name"):
        written(Holder(table.schema.__arrow_c_schema__()))
