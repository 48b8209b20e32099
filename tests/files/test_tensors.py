import numpy
import pytest

import tfmsg
from tfmsg.protos.tensorflow import TensorProto


def tensor(dtype, shape, **values):
    return TensorProto(dtype=dtype, tensor_shape={"dim": [{"size": n} for n in shape]}, **values)


def test_generated_arrays_of_every_dtype_agree_with_tensorflow(tensor_faults):
    assert {"bfloat16", "float8_e5m2", "string", "complex64", "qint8"} <= set(tensor_faults)
    assert not any(tensor_faults.values()), "\n".join(filter(None, tensor_faults.values()))


def test_the_last_value_repeats():
    array = tfmsg.to_numpy(tensor("DT_INT32", [2, 2], int_val=[1, 7]))
    assert array.tolist() == [[1, 7], [7, 7]]
    assert array.flags.writeable


@pytest.mark.parametrize(
    ("given", "field"),
    [
        (tensor("DT_FLOAT", [2], tensor_content=bytes(7)), "tensor_content"),
        (tensor("DT_FLOAT", [2], tensor_content=bytes(12)), "tensor_content"),
        (tensor("DT_FLOAT", [2**40], tensor_content=bytes(4)), "tensor_content"),
        (tensor("DT_STRING", [1], tensor_content=bytes(8)), "tensor_content"),
        (tensor("DT_FLOAT", [2], float_val=[1, 2, 3]), "float_val"),
        (tensor("DT_FLOAT", [0], float_val=[1]), "float_val"),
        (tensor("DT_COMPLEX64", [2], scomplex_val=[1, 2, 3]), "scomplex_val"),
        (tensor("DT_INT8", [1], int_val=[128]), "int_val"),
        (tensor("DT_FLOAT", [-1], float_val=[1]), "tensor_shape"),
        (tensor("DT_FLOAT", [1] * 100, float_val=[1]), "tensor_shape"),
        (TensorProto(dtype="DT_FLOAT", tensor_shape={"unknown_rank": True}), "tensor_shape"),
    ],
)
def test_a_shape_or_dtype_that_contradicts_the_content_is_an_error(given, field):
    with pytest.raises(tfmsg.DecodeError, match=f"^TensorProto.{field}: "):
        tfmsg.to_numpy(given)


@pytest.mark.parametrize("shape", [[2**40], [2**62, 2**62], [2**30 + 1]])
@pytest.mark.parametrize("dtype", ["DT_FLOAT", "DT_STRING"])
def test_a_few_bytes_that_claim_over_4_gib_are_refused(dtype, shape):
    with pytest.raises(tfmsg.LimitError, match="max_decompressed_bytes"):
        tfmsg.to_numpy(tensor(dtype, shape))


def test_limits_move_the_bound_on_filling():
    given = tensor("DT_FLOAT", [100], float_val=[1])
    assert tfmsg.to_numpy(given, limits=tfmsg.Limits(max_decompressed_bytes=400)).sum() == 100
    with pytest.raises(tfmsg.LimitError):
        tfmsg.to_numpy(given, limits=tfmsg.Limits(max_decompressed_bytes=399))


@pytest.mark.parametrize("dtype", ["DT_INVALID", "DT_RESOURCE", "DT_VARIANT", 999])
def test_a_dtype_with_no_numpy_form_is_named(dtype):
    with pytest.raises(TypeError, match=str(dtype)):
        tfmsg.to_numpy(tensor(dtype, []))


@pytest.mark.parametrize(
    "array",
    [
        numpy.arange(6, dtype=">i4").reshape(2, 3),
        numpy.arange(6.0).reshape(2, 3).T,
        numpy.arange(9, dtype="uint16")[::2],
        numpy.array([1j, 2, 3j], "complex64")[::2],
        numpy.array([1.5], ">f2"),
    ],
)
def test_byte_order_and_strides_do_not_change_the_values(array):
    assert tfmsg.to_numpy(tfmsg.from_numpy(array)).tolist() == array.tolist()


def test_text_becomes_utf8_and_bytes_keep_their_trailing_zeros():
    assert list(tfmsg.from_numpy(numpy.array(["é", ""])).string_val) == [b"\xc3\xa9", b""]
    assert list(tfmsg.from_numpy([b"a\0"]).string_val) == [b"a\0"]


@pytest.mark.parametrize("array", [numpy.zeros(1, "M8[s]"), [None], numpy.zeros(1, "i4,f4")])
def test_an_array_that_tensorflow_cannot_hold_is_refused(array):
    with pytest.raises(TypeError):
        tfmsg.from_numpy(array)
