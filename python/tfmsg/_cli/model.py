"""`tfmsg model`."""

import argparse
import json
import textwrap
from typing import Any

from tfmsg._cli import options
from tfmsg._cli.options import command, option
from tfmsg._cli.terminal import print_line
from tfmsg._display import aligned, safe
from tfmsg._models.saved_model import Asset, Model, open_all, open_saved_model
from tfmsg._storage import locate
from tfmsg.protos.tensorflow import TensorInfo

_DTYPE_NAMES = {"float": "float32", "double": "float64", "half": "float16"}


def _tensor(info: TensorInfo) -> dict[str, Any]:
    dtype = getattr(info.dtype, "name", str(info.dtype)).removeprefix("DT_").lower()
    sizes = [dim.size if dim.size >= 0 else None for dim in info.tensor_shape.dim]
    return {
        "dtype": _DTYPE_NAMES.get(dtype, dtype),
        "shape": None if info.tensor_shape.unknown_rank else sizes,
        "tensor": info.name
        or {"coo_sparse": "(sparse)", "composite_tensor": "(composite)"}.get(
            info.which_oneof("encoding") or "", ""
        ),
    }


def _status(asset: Asset) -> str:
    return "present" if asset.exists else "missing" if asset.path else "outside the model's folder"


def _describe(model: Model) -> dict[str, Any]:
    def side(tensors: Any) -> dict[str, Any]:
        return {name: _tensor(info) for name, info in tensors.items()}

    return {
        "tags": model.tags,
        "tensorflow_version": model.meta_graph.meta_info_def.tensorflow_version,
        "signatures": {
            name: {
                "method": signature.method_name,
                "inputs": side(signature.inputs),
                "outputs": side(signature.outputs),
            }
            for name, signature in model.signatures.items()
        },
        "assets": [
            {
                "filename": asset.definition.filename,
                "tensor": asset.definition.tensor_info.name,
                "status": _status(asset),
            }
            for asset in model.assets
        ],
        "ops": model.op_counts,
    }


def _shape(sizes: list[int | None] | None) -> str:
    return "any rank" if sizes is None else str(sizes).replace("None", "?")


def _print_signature(name: str, signature: dict[str, Any]) -> None:
    print_line(f"  {name}" + (f"  ({signature['method']})" if signature["method"] else ""))
    rows = [
        (side, key, tensor["dtype"], _shape(tensor["shape"]), tensor["tensor"])
        for side in ("input", "output")
        for key, tensor in signature[side + "s"].items()
    ]
    for line in aligned([(list(map(safe, cells)), False) for cells in zip(*rows, strict=True)]):
        print_line(f"    {line}")


@command(
    option("path", help="a SavedModel's folder, or its saved_model.pb or .pbtxt"),
    option(
        "--tags", action="append", metavar="TAG", help="one tag set, with commas (default: all)"
    ),
    option("--format", choices=["text", "json"], default="text"),
    *options.LIMITS,
)
def model(arguments: argparse.Namespace) -> None:
    """Show a SavedModel's tags, signatures, ops and assets."""
    path, tags, limits = locate(arguments.path), arguments.tags, options.limits(arguments)
    models = (
        [open_saved_model(arguments.path, tags, limits=limits)] if tags else open_all(path, limits)
    )
    described = list(map(_describe, models))
    if arguments.format == "json":
        print(json.dumps(described, indent=2))
        return
    for index, model in enumerate(described):
        if index:
            print_line()
        version = model["tensorflow_version"]
        print_line(
            f"Tags: {', '.join(model['tags']) or 'none'}"
            + f"  (saved by TensorFlow {version})" * bool(version)
        )
        print_line("Signatures:" + " none" * (not model["signatures"]))
        for name, signature in model["signatures"].items():
            _print_signature(name, signature)
        print_line("Assets:" + " none" * (not model["assets"]))
        for asset in model["assets"]:
            status = asset["status"]
            print_line(
                f"  {asset['filename']}: {status if status == 'present' else status.upper()}"
            )
        print_line(f"Ops: {model['ops'].total():,} of {len(model['ops'])} kinds")
        for line in textwrap.wrap(
            ", ".join(f"{op}×{count}" for op, count in model["ops"].items()), 96
        ):
            print_line(f"  {line}")
