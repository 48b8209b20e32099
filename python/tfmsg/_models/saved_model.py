"""What a SavedModel offers and needs, read without loading it."""

import contextlib
import errno
import itertools
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from tfmsg._arguments import strings
from tfmsg._errors import DecodeError
from tfmsg._native import Limits
from tfmsg._storage import Location, Path, StorageOptions, locate
from tfmsg._storage.urls import is_url
from tfmsg.protos.tensorflow import AssetFileDef, MetaGraphDef, SavedModel, SignatureDef

FILE_NAMES = ("saved_model.pb", "saved_model.pbtxt")
_MOST_ENTRIES_SEARCHED = 100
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

    def __init__(self, file: Location, saved_model: SavedModel, meta_graph: MetaGraphDef) -> None:
        self._file = file
        self.saved_model = saved_model
        self.meta_graph = meta_graph

    @property
    def tags(self) -> list[str]:
        return list(self.meta_graph.meta_info_def.tags)

    @property
    def tag_sets(self) -> list[list[str]]:
        """The tags of each meta graph in the file."""
        return [list(graph.meta_info_def.tags) for graph in self.saved_model.meta_graphs]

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
        assets = []
        for definition, file in asset_files(self._file, self.meta_graph):
            path = None if file is None else file.name if is_url(file.name) else file.given_path
            exists = bool(file and definition.filename and file.exists)
            assets.append(Asset(definition, path, exists))
        return assets

    def __repr__(self) -> str:
        return f"<Model {self._file.name!r} with the tags {self.tags}>"


def asset_files(
    file: Location, meta_graph: MetaGraphDef
) -> list[tuple[AssetFileDef, Location | None]]:
    """Each asset of the model in `file`, and its place if that is within the model's folder."""
    definitions = list(meta_graph.asset_file_def)
    # TF2 lists them in the meta graph, and TF1 packs them in a collection.
    if not definitions and (collection := meta_graph.collection_def.get(_ASSET_COLLECTION)):
        try:
            definitions = [AssetFileDef.parse(packed.value) for packed in collection.any_list.value]
        except DecodeError as error:
            cause = f"{file.name}: in the collection {_ASSET_COLLECTION}: {error}"
            raise DecodeError(cause, file.name, None, error.field) from None
    paths = [_inside(definition.filename) for definition in definitions]
    # Joined as one name, since on Windows a later part such as `C:x` would start a new path.
    slash = "/" if is_url(file.name) else os.sep
    return [
        (definition, None if path is None else file.parent.join(path.replace("/", slash)))
        for definition, path in zip(definitions, paths, strict=True)
    ]


def _inside(filename: str) -> str | None:
    """An asset's path from the model's folder, unless it leaves that on any system."""
    if _ROOTED.match(filename) or "\0" in filename:
        return None
    if posixpath.normpath("assets/" + filename.replace("\\", "/")).split("/")[0] == "..":
        return None
    inside = posixpath.normpath(f"assets/{filename}")
    return None if inside.split("/")[0] == ".." or _ROOTED.match(inside) else inside


def _near_models(folder: Location) -> str:
    """What a folder without a model has in its place."""
    hints, versions = [], []
    with contextlib.suppress(OSError):
        for entry in itertools.islice(folder.entries().values(), _MOST_ENTRIES_SEARCHED):
            if entry.file_name == "saved_model.cpb":
                hints.append("it has saved_model.cpb, a model in chunks, which tfmsg does not read")
            elif entry.is_folder:
                present = (name for name in FILE_NAMES if entry.join(name).exists)
                versions += [f"{entry.file_name}/{name}" for name in present]
    if versions:
        hints.append(f"it has {', '.join(versions[:5])}{', ...' * (len(versions) > 5)}")
    return "".join(f"; {hint}" for hint in hints)


def model_in(folder: Location) -> Location | None:
    return next((file for name in FILE_NAMES if (file := folder.join(name)).exists), None)


def model_file(place: Location) -> Location:
    """The file that holds the model, given that file or its folder."""
    file = model_in(place) if place.is_folder else place
    if file is None:
        cause = f"No {' or '.join(FILE_NAMES)} in the directory{_near_models(place)}"
        raise FileNotFoundError(errno.ENOENT, cause, place.name)
    return file


def open_all(place: Location, limits: Limits | None, compression: str | None = None) -> list[Model]:
    """A model for each tag set."""
    file = model_file(place)
    saved_model = SavedModel.read(file, compression=compression, limits=limits)  # type: ignore[arg-type]
    if not any(meta_graph.has_meta_info_def() for meta_graph in saved_model.meta_graphs):
        raise DecodeError(f"{file.name}: not a SavedModel, as it has no meta graph", file.name, 0)
    return [Model(file, saved_model, meta_graph) for meta_graph in saved_model.meta_graphs]


def open_saved_model(
    path: Path,
    tags: str | Iterable[str] | None = None,
    *,
    limits: Limits | None = None,
    storage_options: StorageOptions = None,
) -> Model:
    """Open a SavedModel's folder, or its saved_model.pb or .pbtxt.

    `tags` picks one of several meta graphs. The default is the only one, or else "serve".

    >>> model = open_saved_model("export/1")
    >>> [asset.path for asset in model.assets if not asset.exists]
    """
    file = model_file(locate(path, storage_options))
    models = open_all(file, limits)
    if tags is None and len(models) == 1:
        return models[0]
    given = strings("tags", "serve" if tags is None else tags)
    wanted = {tag for joined in given for tag in joined.split(",")}
    for model in models:
        if set(model.tags) == wanted:
            return model
    raise ValueError(
        f"{file.name}: no meta graph has the tags {sorted(wanted)}; "
        f"the tag sets are {models[0].tag_sets}"
    )
