"""The files that a list, a glob or a folder stands for: each once, and none lost in silence."""

import collections
import contextlib
import errno
import fnmatch
import functools
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar
from warnings import warn

from tfmsg import _native
from tfmsg._storage.location import Location, StorageOptions
from tfmsg._storage.resolving import is_single, locate

OnError = Callable[[OSError], None] | None
_T = TypeVar("_T")

# Output that Spark has not committed, and what file systems and archivers keep for themselves.
_NEVER_DATA = ("_temporary", "__MACOSX", "lost+found", "System Volume Information", "$RECYCLE.BIN")


def is_hidden(name: str) -> bool:
    return name.startswith(".")


def at_once(ask: Callable[[Location], _T], locations: Sequence[Location]) -> list[_T]:
    """The answer for each. Where that takes requests, several are under way at once."""
    if sum(location.is_remote for location in locations) < 3:
        return list(map(ask, locations))
    # The first goes alone, so that the others find the store's session made.
    return [ask(locations[0]), *_native.map_at_once(ask, locations[1:])]


def described(locations: list[Location]) -> list[Location]:
    """Asks ahead about remote files. A failure is left for the one who needs that file to meet."""
    with contextlib.suppress(OSError):
        unknown = [one for one in locations if one.is_remote and not one.is_listed_as_folder]
        at_once(lambda location: location.status, unknown if unknown[1:] else [])
    return locations


def expand(sources: object, storage_options: StorageOptions = None) -> list[Location]:
    """The files and folders that a source, a glob or a list of them names, each once."""
    archives: dict[str, object] = {}

    def singles(source: object) -> Iterator[list[Location]]:
        if isinstance(source, Iterable) and not is_single(source):
            found = [matches for inner in source for matches in singles(inner)]
            if not found:
                raise ValueError("the list of sources is empty")
            yield from found
        elif isinstance(source, Location):
            yield [source]
        else:
            yield _matches(locate(source, storage_options, archives))

    given = list(singles(sources))
    named = collections.Counter(matches[0].identity for matches in given if len(matches) == 1)
    found = each_once(location for matches in given for location in matches)
    if len(named) < named.total():
        twice = next(location for location in found if named[location.identity] > 1)
        warn(f"{twice.name} is given more than once, and is read once", stacklevel=4)
    return described(found)


def each_once(locations: Iterable[Location]) -> list[Location]:
    """Without the further names that links give a file."""
    first: dict[Hashable, Location] = {}
    for location in locations:
        known = first.setdefault(identity := location.identity, location)
        if known is not location and known.is_link and not location.is_link:
            first[identity] = location
    return list(first.values())


def in_order(locations: Iterable[Location]) -> list[Location]:
    return sorted(locations, key=lambda location: "/".join(location.parts))


def _has_wildcard(name: str) -> bool:
    return "*" in name or "?" in name


def _matches(pattern: Location) -> list[Location]:
    """What a glob matches. Only `*`, `?` and `**` are special, and what exists is no glob."""
    base = pattern
    names: list[str] = []
    while _has_wildcard(base.given_path):
        base, names = base.parent, [os.path.basename(base.given_path), *names]
    if not names or pattern.exists:
        return [pattern]
    found = [base]
    # A folder stands for the files below it, so that is what a closing `**` gives.
    while names and (names[-1] in ("", "**") or names[-2:] == ["**", "*"]):
        names.pop()
    for name in names:
        steps = at_once(functools.partial(_step, name=name), found)
        found = each_once(match for matches in steps for match in matches)
    found = [one for one in described(found) if one.is_link or one.is_folder or one.exists]
    if not found:
        raise FileNotFoundError(errno.ENOENT, "No file matches the pattern", pattern.name)
    return in_order(found)


def _step(folder: Location, name: str) -> Iterable[Location]:
    if name == "**":
        return [inner for inner, _ in walk(folder)]
    if not _has_wildcard(name):
        return [folder.join(name)]
    return [
        entry
        for own, entry in folder.entries().items()
        if fnmatch.fnmatch(own, name.replace("[", "[[]"))
        and own not in _NEVER_DATA
        and (is_hidden(name) or not is_hidden(own))
    ]


def walk(
    folder: Location,
    skips: Callable[[Location], bool] = lambda inner: is_hidden(inner.file_name),
    on_error: OnError = None,
) -> Iterator[tuple[Location, list[Location]]]:
    """Each folder from this one down, once, with its files but for hidden ones.

    Links are followed last, so that a folder with two names has its own. A folder that cannot be
    listed is an error, unless `on_error` takes it.
    """
    waiting, seen = collections.deque([folder.listed_deeply()]), set()
    while waiting:
        folder = waiting.popleft()
        try:
            if (identity := folder.identity) in seen:
                continue
            seen.add(identity)
            entries = folder.entries().values()
        except OSError as error:
            if on_error is None:
                raise
            on_error(error)
            continue
        files = [entry for entry in entries if not entry.is_folder]
        yield folder, [file for file in files if not is_hidden(file.file_name)]
        for inner in entries:
            if inner.is_folder and inner.file_name not in _NEVER_DATA and not skips(inner):
                (waiting.append if inner.is_link else waiting.appendleft)(inner)


def files_below(
    folder: Location,
    skips: Callable[[Location], bool] = lambda inner: is_hidden(inner.file_name),
    on_error: OnError = None,
) -> list[Location]:
    """Every file that `walk` finds, once and in order, but for markers such as `_SUCCESS`."""
    files = (file for _, files in walk(folder, skips, on_error) for file in files)
    return in_order(each_once(file for file in files if not file.file_name.startswith("_")))
