"""Numeric repeated fields take and give buffers."""

import array

import numpy as np
import pytest

from oracle import google_class
from tfmsg import TensorProto

DTYPES = {
    "float_val": "f4",
    "double_val": "f8",
    "int_val": "i4",
    "int64_val": "i8",
    "uint32_val": "u4",
    "uint64_val": "u8",
    "bool_val": "?",
}


def wire(**fields):
    return google_class("tensorflow.TensorProto")(**fields).SerializeToString()


@pytest.mark.parametrize(("field", "dtype"), DTYPES.items())
def test_arrays_go_in_and_come_out_with_their_type(field, dtype):
    values = np.arange(-3, 200).astype(dtype)
    tensor = TensorProto(**{field: values})
    assert tensor.to_bytes() == wire(**{field: values.tolist()})
    assert memoryview(getattr(tensor, field)).readonly
    np.testing.assert_array_equal(np.asarray(getattr(tensor, field)), values, strict=True)
    assert np.asarray(getattr(TensorProto(), field)).dtype == dtype


@pytest.mark.parametrize(
    "values",
    [
        np.arange(20)[::-3],
        np.arange(5, dtype=">i4"),
        np.arange(5, dtype="u1"),
        np.arange(5).astype(object),
        np.frombuffer(bytes(range(17)), "i2", offset=1),
        array.array("h", [1, -2]),
    ],
    ids=["strided", "big-endian", "narrow", "objects", "unaligned", "array"],
)
@pytest.mark.parametrize("field", ["int_val", "int64_val", "double_val"])
def test_other_layouts_are_converted(field, values):
    assert TensorProto(**{field: values}).to_bytes() == wire(**{field: values.tolist()})


def test_numpy_scalars_are_numbers():
    builder = TensorProto.new_builder().add_int_val(np.int8(3)).add_float_val(np.float16(0.5))
    builder.add_bool_val(np.True_)
    assert builder.build().to_bytes() == wire(int_val=[3], float_val=[0.5], bool_val=[True])


def test_a_matrix_is_refused():
    with pytest.raises((TypeError, ValueError), match="float_val"):
        TensorProto(float_val=np.zeros((2, 2), "f4"))


def test_arrays_and_builders_do_not_change_each_other():
    source = np.ones(3, "f4")
    builder = TensorProto.new_builder().add_all_float_val(source)
    taken = np.asarray(builder.float_val)
    source[1] = 5
    builder.set_float_val(0, 9).add_all_float_val(np.zeros(100_000, "f4"))
    assert builder.float_val[:3] == [9, 1, 1]
    del builder
    assert taken.tolist() == [1, 1, 1]
