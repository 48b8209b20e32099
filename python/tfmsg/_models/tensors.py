"""`TensorProto` to and from NumPy arrays."""

import math
from typing import Any, NamedTuple

from tfmsg._errors import DecodeError, LimitError
from tfmsg._extras import need
from tfmsg._native import Limits, MutableMessage, frozen
from tfmsg.protos.tensorflow import DataType, TensorProto

# How large a tensor may grow by repeating its last value, unless `limits` says otherwise.
_GREATEST_FILL_BYTES = 4 << 30


class _Storage(NamedTuple):
    # The dtype's name in NumPy, or in ml_dtypes.
    name: str
    # The field that lists the values, and the dtype of its items where those are raw bits.
    field: str
    bits: str | None = None
    # Whether TensorFlow writes more than one value as `tensor_content`.
    packs: bool = True


_FLOAT8 = [
    "float8_e5m2",
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e4m3b11fnuz",
    "float8_e5m2fnuz",
    "float4_e2m1fn",
]
_QUANTIZED = ["qint8", "quint8", "qint16", "quint16", "qint32"]
_STORAGE = {
    DataType.DT_FLOAT: _Storage("float32", "float_val"),
    DataType.DT_DOUBLE: _Storage("float64", "double_val"),
    DataType.DT_HALF: _Storage("float16", "half_val", "uint16"),
    DataType.DT_BFLOAT16: _Storage("bfloat16", "half_val", "uint16"),
    DataType.DT_INT64: _Storage("int64", "int64_val"),
    DataType.DT_UINT32: _Storage("uint32", "uint32_val"),
    DataType.DT_UINT64: _Storage("uint64", "uint64_val"),
    DataType.DT_BOOL: _Storage("bool", "bool_val", packs=False),
    DataType.DT_STRING: _Storage("object", "string_val", packs=False),
    DataType.DT_COMPLEX64: _Storage("complex64", "scomplex_val", "float32", packs=False),
    DataType.DT_COMPLEX128: _Storage("complex128", "dcomplex_val", "float64", packs=False),
    **{DataType[f"DT_{name.upper()}"]: _Storage(name, "float8_val", "uint8") for name in _FLOAT8},
    **{
        DataType[f"DT_{name.upper()}"]: _Storage(name, "int_val")
        for name in ["int8", "uint8", "int16", "int32", *_QUANTIZED]
    },
    **{
        DataType[f"DT_{name.upper()}"]: _Storage(name, "int_val", packs=False)
        for name in ["uint16", "int4", "uint4", "int2", "uint2"]
    },
}


def _dtype(name: str) -> Any:
    """The dtype of the values themselves. A quantized one is its integer type."""
    numpy = need("numpy", "numpy")
    if name == "bfloat16" or name in _FLOAT8 or name.endswith(("t4", "t2")):
        return numpy.dtype(getattr(need("ml_dtypes", "numpy"), name))
    return numpy.dtype(name.removeprefix("q"))


def _fault(field: str, cause: str, kind: type[DecodeError] = DecodeError) -> DecodeError:
    return kind(f"TensorProto.{field}: {cause}", field=f"TensorProto.{field}")


def _listed(tensor: TensorProto, storage: _Storage, dtype: Any) -> Any:
    numpy, items = need("numpy", "numpy"), tensor.get_field(storage.field)
    if storage.field == "string_val":
        return numpy.fromiter(items, object, len(items))
    values = numpy.asarray(memoryview(items))
    if dtype.kind == "c" and len(values) % 2:
        raise _fault(storage.field, "the last number has no imaginary part")
    if storage.bits:
        return values.astype(storage.bits).view(dtype)
    converted = values.astype(dtype)
    if storage.field == "int_val" and (converted.astype(values.dtype) != values).any():
        raise _fault(storage.field, f"a value is out of range for {storage.name}")
    return converted


def to_numpy(tensor: TensorProto | MutableMessage, *, limits: Limits | None = None) -> Any:
    """Return a tensor's values as a new array, as `tf.make_ndarray` does.

    Where fewer values are listed than the shape holds, the last repeats, up to 4 GiB or
    `limits.max_decompressed_bytes`.

    >>> to_numpy(TensorProto(dtype="DT_INT32", tensor_shape={"dim": [{"size": 3}]}, int_val=[7]))
    array([7, 7, 7], dtype=int32)
    """
    numpy = need("numpy", "numpy")
    if not isinstance(tensor := frozen(tensor), TensorProto):
        raise TypeError(f"expected a TensorProto, not {type(tensor).__qualname__}")
    if not isinstance(tensor.dtype, DataType) or tensor.dtype not in _STORAGE:
        raise TypeError(
            f"TensorProto.dtype: {getattr(tensor.dtype, 'name', tensor.dtype)} has no NumPy form"
        )
    storage = _STORAGE[tensor.dtype]
    dtype, shape = _dtype(storage.name), [dim.size for dim in tensor.tensor_shape.dim]
    if tensor.tensor_shape.unknown_rank or any(size < 0 for size in shape):
        raise _fault("tensor_shape", f"the shape {shape or 'of unknown rank'} is not fully known")
    count = math.prod(shape)
    if content := tensor.tensor_content:
        if dtype.hasobject or len(content) != count * dtype.itemsize:
            raise _fault(
                "tensor_content",
                f"{len(content)} bytes are not {count} values of {storage.name}, "
                f"as the shape {shape} needs",
            )
        values = numpy.frombuffer(content, dtype)
        values = values.copy() if numpy.little_endian else values.byteswap()
    else:
        values = _listed(tensor, storage, dtype)
    if len(values) > count:
        raise _fault(storage.field, f"{len(values)} values are more than the shape {shape} holds")
    if len(values) < count:
        given = limits.max_decompressed_bytes if limits else None
        greatest = _GREATEST_FILL_BYTES if given is None else given
        if count * dtype.itemsize > greatest:
            cause = (
                f"the shape {shape} would fill {count * dtype.itemsize} bytes, past the limit of "
                f"{greatest}; Limits(max_decompressed_bytes=...) raises it"
            )
            raise _fault("tensor_shape", cause, LimitError)
        try:
            listed, values = values, numpy.zeros(count, dtype)
        except MemoryError:
            cause = f"the shape {shape} does not fit in memory"
            raise _fault("tensor_shape", cause, LimitError) from None
        values[: len(listed)] = listed
        if len(listed) or dtype.hasobject:
            values[len(listed) :] = listed[-1:] if len(listed) else ""  # As TensorFlow: not b"".
    if storage.name in _QUANTIZED:
        values = values.view([(storage.name, dtype)])
    try:
        return values.reshape(shape)
    except ValueError as error:  # Too many dimensions, or an empty shape with huge ones.
        raise _fault("tensor_shape", f"NumPy cannot hold the shape: {error}") from None


def _as_bytes(item: object) -> bytes:
    if not isinstance(item, str | bytes):
        raise TypeError(f"an array of objects must hold str or bytes, not {type(item).__name__}")
    return item.encode() if isinstance(item, str) else item


def from_numpy(array: Any) -> TensorProto:
    """Return an array as a `TensorProto`, as `tf.make_tensor_proto` does.

    >>> from_numpy(numpy.float32(1.5))
    TensorProto(dtype=DataType.DT_FLOAT, tensor_shape=TensorShapeProto(), float_val=[1.5])
    """
    numpy = need("numpy", "numpy")
    given, array = array, numpy.asarray(array)
    name = "object" if array.dtype.kind in "SUTO" else (array.dtype.names or [array.dtype.name])[0]
    found = [item for item in _STORAGE.items() if item[1].name == name]
    if not found or (
        array.dtype.names
        and (name not in _QUANTIZED or array.dtype.itemsize != _dtype(name).itemsize)
    ):
        raise TypeError(f"TensorFlow has no dtype for {array.dtype}")
    [(data_type, storage)] = found
    shape = {"dim": [{"size": size} for size in array.shape]}
    tensor = TensorProto(dtype=data_type, tensor_shape=shape)
    if name == "object":
        # NumPy's own string types drop trailing NULs, so plain bytes are taken as they came.
        return tensor.replace(string_val=map(_as_bytes, numpy.asarray(given, object).ravel()))
    values = (array[name] if array.dtype.names else array).astype(_dtype(name), copy=False).ravel()
    if storage.packs and values.size > 1:
        values = values if numpy.little_endian else values.byteswap()
        return tensor.replace(tensor_content=values.tobytes())
    values = values.view(storage.bits) if storage.bits else values
    if storage.field == "float8_val":
        return tensor.replace(float8_val=values.tobytes())
    values = values.astype("int32") if storage.field == "int_val" else values
    return tensor.replace(**{storage.field: values})
