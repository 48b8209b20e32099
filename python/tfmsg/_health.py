"""Reads, from what the debugger recorded of a tensor, whether it held a NaN or an infinity."""

from __future__ import annotations

import struct
from typing import NamedTuple

from tfmsg._native import Limits
from tfmsg.protos.tensorflow import DataType, TensorDebugMode, TensorProto

# For a mode that counts: where its vector has the counts of -inf, +inf and NaN.
_COUNTS_AT: dict[int, int] = {TensorDebugMode.CONCISE_HEALTH: 2, TensorDebugMode.FULL_HEALTH: 5}

HEALTH_MODES = {
    *_COUNTS_AT,
    TensorDebugMode.CURT_HEALTH,
    TensorDebugMode.FULL_TENSOR,
    TensorDebugMode.REDUCE_INF_NAN_THREE_SLOTS,
}


class Fault(NamedTuple):
    """The counts are None in a mode that records only that something is wrong."""

    nan_count: int | None
    inf_count: int | None


def _vector(tensor: TensorProto) -> list[float]:
    """A mode's short summary, which needs no NumPy."""
    code, listed = (
        ("f", tensor.float_val) if tensor.dtype == DataType.DT_FLOAT else ("d", tensor.double_val)
    )
    content = tensor.tensor_content
    values = [
        *struct.unpack_from(f"<{len(content) // struct.calcsize(code)}{code}", content),
        *listed,
    ]
    size = min(tensor.tensor_shape.dim[0].size, 16) if tensor.tensor_shape.dim else 0
    return values + (values[-1:] or [0.0]) * (size - len(values))


def _count_in_full(tensor: TensorProto, limits: Limits | None) -> Fault | None:
    name = getattr(tensor.dtype, "name", "")
    if not any(word in name for word in ("FLOAT", "DOUBLE", "HALF", "COMPLEX")) or name.endswith(
        "_REF"
    ):
        return None
    from tfmsg._extras import need
    from tfmsg._tensors import to_numpy

    numpy, values = need("numpy", "numpy"), to_numpy(tensor, limits=limits)
    fault = Fault(int(numpy.isnan(values).sum()), int(numpy.isinf(values).sum()))
    return fault if any(fault) else None


def fault_in(mode: int, tensor: TensorProto, limits: Limits | None) -> Fault | None:
    if mode == TensorDebugMode.FULL_TENSOR:
        return _count_in_full(tensor, limits)
    values = _vector(tensor) if mode in HEALTH_MODES else []
    if mode not in _COUNTS_AT:
        flags = values[1:2] if mode == TensorDebugMode.CURT_HEALTH else values
        return Fault(None, None) if any(flags) else None
    match [int(count) if 0 <= count < 2**63 else 0 for count in values[_COUNTS_AT[mode] :][:3]]:
        case [negative, positive, nans] if negative or positive or nans:
            return Fault(nans, negative + positive)
    return None
