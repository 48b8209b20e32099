"""What a SavedModel offers and needs, read without loading it."""

from __future__ import annotations

import errno
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from tfmsg import _sources
from tfmsg._errors import DecodeError
from tfmsg._filters import strings
from tfmsg.protos.tensorflow import AssetFileDef, MetaGraphDef, SavedModel, SignatureDef

if TYPE_CHECKING:
    from tfmsg._native import Limits

_FILE_NAMES = ("saved_model.pb", "saved_model.pbtxt")
_ROOTED = re.compile(r"[/\\]|[A-Za-z]:|\w+://")
_ASSET_COLLECTION = "saved_model_assets"
# TensorFlow keeps these ops among the signatures, but no caller can use them as such.
_NOT_SIGNATURES = ("__saved_model_init_op", "__saved_model_train_op")


class Asset(NamedTuple):
    """A file that a model needs. `path` is None where its name leaves the model's folder."""

    definition: AssetFileDef
    path: str | None
    exists: bool


class Model:
    """One tag set of a SavedModel, from `open_saved_model`."""

    __module__ = "tfmsg"

    def __init__(
        self,
        file: str,
        saved_model: SavedModel,
        meta_graph: MetaGraphDef,
        storage_options: Mapping[str, Any] | None,
    ) -> None:
        self._file = file
        self._storage_options = storage_options
        self.saved_model = saved_model
        self.meta_graph = meta_graph

    @property
    def tags(self) -> list[str]:
        return list(self.meta_graph.meta_info_def.tags)

    @property
    def tag_sets(self) -> list[list[str]]:
        """The tags of each meta graph in the file."""
        return _tag_sets(self.saved_model)

    @property
    def signatures(self) -> dict[str, SignatureDef]:
        declared = self.meta_graph.signature_def.items()
        return {name: signature for name, signature in declared if name not in _NOT_SIGNATURES}

    @cached_property
    def op_counts(self) -> Counter[str]:
        """How often each op occurs, in the graph and in its functions, most often first.

        TF1 graphs call a function as an op of its name, and those calls are left out.
        """
        graph = self.meta_graph.graph_def
        counts = Counter(node.op for node in graph.node)
        for function in graph.library.function:
            counts.update(node.op for node in function.node_def)
        for function in graph.library.function:
            counts.pop(function.signature.name, None)
        return Counter(dict(counts.most_common()))

    @property
    def assets(self) -> list[Asset]:
        """Each asset, and whether its file is there now."""
        folder, is_remote = _sources.parent(self._file), _sources.is_url(self._file)
        remote_files = set(_sources.walk(folder, self._storage_options)) if is_remote else set()
        assets = []
        for definition in self._asset_definitions():
            if (inside := _inside(definition.filename)) is None:
                assets.append(Asset(definition, None, False))
            elif is_remote:
                path = _sources.join(folder, inside)
                assets.append(Asset(definition, path, path in remote_files))
            else:
                path = os.path.join(folder, inside.replace("/", os.sep))
                assets.append(
                    Asset(definition, path, bool(definition.filename) and os.path.exists(path))
                )
        return assets

    def _asset_definitions(self) -> list[AssetFileDef]:
        """TF2 lists them in the meta graph, and TF1 packs them in a collection."""
        collection = self.meta_graph.collection_def.get(_ASSET_COLLECTION)
        if self.meta_graph.asset_file_def or collection is None:
            return list(self.meta_graph.asset_file_def)
        try:
            return [AssetFileDef.parse(packed.value) for packed in collection.any_list.value]
        except DecodeError as error:
            raise DecodeError(
                f"{self._file}: in the collection {_ASSET_COLLECTION}: {error}",
                self._file,
                None,
                error.field,
            ) from None

    def __repr__(self) -> str:
        return f"<Model {self._file!r} with the tags {self.tags}>"


def _inside(filename: str) -> str | None:
    """An asset's path from the model's folder, unless it leaves that on any system."""
    if _ROOTED.match(filename) or "\0" in filename:
        return None
    if posixpath.normpath("assets/" + filename.replace("\\", "/")).split("/")[0] == "..":
        return None
    inside = posixpath.normpath(f"assets/{filename}")
    return None if inside.split("/")[0] == ".." or _ROOTED.match(inside) else inside


def _tag_sets(saved_model: SavedModel) -> list[list[str]]:
    return [list(meta_graph.meta_info_def.tags) for meta_graph in saved_model.meta_graphs]


def model_file(path: str, storage_options: Mapping[str, Any] | None = None) -> str:
    """The file that holds the model, given that file or its folder."""
    if not _sources.is_folder(path, storage_options):
        return path
    if _sources.is_url(path):
        present = set(_sources.walk(path, storage_options))
        found = [file for name in _FILE_NAMES if (file := _sources.join(path, name)) in present]
    else:
        found = [file for name in _FILE_NAMES if os.path.exists(file := os.path.join(path, name))]
    if not found:
        raise FileNotFoundError(
            errno.ENOENT, f"No {' or '.join(_FILE_NAMES)} in the directory", path
        )
    return found[0]


def open_all(
    path: _sources.Path, limits: Limits | None, storage_options: Mapping[str, Any] | None = None
) -> list[Model]:
    """A model for each tag set."""
    file = model_file(os.fsdecode(path), storage_options)
    saved_model = SavedModel.read(file, limits=limits, storage_options=storage_options)
    if not any(meta_graph.has_meta_info_def() for meta_graph in saved_model.meta_graphs):
        raise DecodeError(f"{file}: not a SavedModel, as it has no meta graph", file, 0)
    return [
        Model(file, saved_model, meta_graph, storage_options)
        for meta_graph in saved_model.meta_graphs
    ]


def open_saved_model(
    path: _sources.Path,
    tags: str | Iterable[str] | None = None,
    *,
    limits: Limits | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Model:
    """Open a SavedModel's folder, or its saved_model.pb or .pbtxt.

    `tags` picks one of several meta graphs. The default is the only one, or else "serve".

    >>> model = open_saved_model("export/1")
    >>> [asset.path for asset in model.assets if not asset.exists]
    """
    models = open_all(path, limits, storage_options)
    if tags is None and len(models) == 1:
        return models[0]
    wanted = (
        {"serve"}
        if tags is None
        else {tag for given in strings("tags", tags) for tag in given.split(",")}
    )
    for model in models:
        if set(model.tags) == wanted:
            return model
    raise ValueError(
        f"{models[0]._file}: no meta graph has the tags {sorted(wanted)}; "
        f"the tag sets are {models[0].tag_sets}"
    )
