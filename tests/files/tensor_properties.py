"""Run as a script: holds `to_numpy` and `from_numpy` against TensorFlow's own functions.

Prints, as JSON, each dtype with the fault that Hypothesis found in it, or null.
"""

import json
import math
import traceback

import numpy
import tensorflow as tf
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from tensorflow.core.framework.tensor_pb2 import TensorProto

import tfmsg
from tfmsg.protos import tensorflow as protos

SHAPES = st.lists(st.integers(0, 3), max_size=3)


def draw_array(data, dtype, shape):
    count, native = math.prod(shape), numpy.dtype(dtype.as_numpy_dtype)

    def items(strategy):
        return data.draw(st.lists(strategy, min_size=count, max_size=count))

    if dtype == tf.string:
        return numpy.array(items(st.binary(max_size=4)), object).reshape(shape)
    if dtype == tf.bool:
        return numpy.array(items(st.booleans()), bool).reshape(shape)
    if dtype.name in ("int4", "uint4", "int2", "uint2"):
        return numpy.array(items(st.integers(dtype.min, dtype.max)), native).reshape(shape)
    if dtype.name.startswith("float4"):
        return numpy.array(items(st.integers(0, 15)), "uint8").view(native).reshape(shape)
    bits = st.binary(min_size=native.itemsize, max_size=native.itemsize)
    array = numpy.frombuffer(b"".join(items(bits)), native).reshape(shape).copy()
    if dtype.is_floating or dtype.is_complex:
        array[numpy.isnan(array)] = numpy.nan  # TensorFlow does not keep a NaN's payload.
    return array


def assert_same(ours, theirs):
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    if ours.dtype.hasobject:
        assert ours.tolist() == theirs.tolist()
    else:
        assert ours.tobytes() == theirs.tobytes()


def to_numpy(tensor):
    return tfmsg.to_numpy(protos.TensorProto.parse(tensor.SerializeToString()))


def check(dtype):
    @settings(
        max_examples=30, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    @given(st.data(), SHAPES)
    def agrees(data, shape):
        array = draw_array(data, dtype, shape)
        theirs = tf.make_tensor_proto(array, dtype)
        assert_same(to_numpy(theirs), tf.make_ndarray(theirs))
        ours = tfmsg.from_numpy(array)
        assert_same(tfmsg.to_numpy(ours), array)
        assert (
            TensorProto.FromString(ours.to_bytes()).SerializeToString()
            == theirs.SerializeToString()
        )

        # The short form: the values listed, of which the last repeats.
        listed = draw_array(data, dtype, [data.draw(st.integers(0, 2))])
        short = tf.make_tensor_proto(listed, dtype, shape=[2, 3])
        assert_same(to_numpy(short), tf.make_ndarray(short))

    agrees()


if __name__ == "__main__":
    public = [*vars(tf.dtypes).values(), *vars(tf.dtypes.experimental).values()]
    faults = {}
    for dtype in {each for each in public if isinstance(each, tf.DType)} - {
        tf.resource,
        tf.variant,
    }:
        try:
            faults[dtype.name] = check(dtype)
        except Exception:
            faults[dtype.name] = traceback.format_exc()
    print(json.dumps(faults))
