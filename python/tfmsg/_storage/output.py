"""Output files that are whole or not there: written under a temporary name, then renamed."""

import contextlib
import errno
import functools
import io
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator

from tfmsg._extras import need
from tfmsg._formats import TABLE_FORMATS, Format, format_of
from tfmsg._storage.location import Location, Path, StorageOptions, as_text
from tfmsg._storage.uploads import Upload
from tfmsg._storage.urls import is_url, redacted, split_chain

_TABLES_AND_PAGES = (*TABLE_FORMATS, Format.JSON, Format.TABLE, Format.HTML)
_RECORD_WORDS = (".tfrec", "tfevents", "tfdbg_events", ".riegeli")
_MOST_LINKS = 40
_COPY_BYTES = 1 << 20


def _plain(path: Path) -> str:
    """The path that a `file://` URL stands for. Any other name is itself."""
    path = os.fsdecode(path)
    if is_url(path) and split_chain(path)[::2] in (("file", ""), ("local", "")):
        return str(need("fsspec.core", "remote").strip_protocol(path))
    return path


def refuse_input(output: Path | None, inputs: Iterable[Location]) -> None:
    """Raise if writing `output` would destroy one of `inputs`, by whatever path, link or URL."""
    path = "" if output is None else _plain(output)
    if is_url(path):
        if any(f"::{file.address}".endswith(f"::{path}") for file in inputs):
            raise ValueError(f"{redacted(path)}: the output is an input; choose another name")
    elif os.path.isfile(path):
        written, name = os.stat(path), as_text(path)
        for file in inputs:
            if (read := file.on_disk) and os.path.samestat(read, written):
                same = "" if file.name == name else f" {file.name}"
                raise ValueError(f"{name}: the output is the input{same}; choose another name")


def refuse_message_name(path: Path) -> None:
    """For a table or a page. Such a name is most often an input, taken for the output by a slip."""
    path = redacted(_plain(path))
    for name in map(os.path.basename, (path, os.path.realpath(path))):
        format = format_of(name)
        has_records = any(word in name.lower() for word in _RECORD_WORDS)
        if format in (Format.BINARY, Format.TEXT) or (
            has_records and format not in _TABLES_AND_PAGES
        ):
            raise ValueError(
                f"{path}: {name} is a name for messages or records, so a table or a page is not "
                "written there; choose another name"
            )


def descriptor_of(path: str) -> int | None:
    """The descriptor of this process that `path` leads to, as /dev/stdout leads to 1."""
    folders = {os.path.realpath(folder) for folder in ("/dev/fd", "/proc/thread-self/fd")}
    for _ in range(_MOST_LINKS):
        folder, name = os.path.split(path)
        if name.isdecimal() and os.path.realpath(folder) in folders:
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


@contextlib.contextmanager
def whole_file(path: Path, storage_options: StorageOptions = None) -> Iterator[io.BufferedWriter]:
    """A file that takes the place of a path or URL if the block ends without an error."""
    path = _plain(path)
    if is_url(path):
        upload = Upload(path, storage_options)
        with scratch_file(path) as scratch:
            try:
                with _opened(scratch) as file:
                    yield file
            except ValueError as error:  # The caller may have named the output in it.
                error.args = tuple(redacted(a) if isinstance(a, str) else a for a in error.args)
                raise
            upload.put(scratch)
        return
    if os.path.basename(path) in ("", ".", ".."):
        raise OSError(errno.EISDIR, "This names a directory, not a file", path)
    descriptor = descriptor_of(path)
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    if descriptor is None and (old is None or stat.S_ISREG(old.st_mode)):
        with _replacing(path, old) as file:
            yield file
        return
    # A pipe or a device stays in place. So does a file that the shell opened, perhaps with `>>`.
    with _naming(path, path), _opened(path if descriptor is None else os.dup(descriptor)) as file:
        yield file


@contextlib.contextmanager
def whole_set(
    storage_options: StorageOptions,
) -> Iterator[Callable[[str], contextlib.closing[io.BufferedWriter]]]:
    """Gives a function that makes each file of a set. They take their places when the block ends.

    That is not one step. So the old first file goes before any other is replaced, and the new one
    comes last: whatever stops this, old and new files never make a set that looks whole.
    """
    paths: list[str] = []

    def create(path: str) -> contextlib.closing[io.BufferedWriter]:
        file = files.enter_context(whole_file(path, storage_options))
        paths.append(_plain(path))
        return contextlib.closing(file)

    def remove(path: str) -> None:
        if is_url(path):
            Upload(path, storage_options).remove()
        elif os.path.isfile(path):
            os.unlink(os.path.realpath(path))

    is_begun = False
    try:
        with contextlib.ExitStack() as files:  # It ends them from the last to the first.
            yield create
            if paths[1:]:
                remove(paths[0])
                is_begun = True
    except BaseException:
        # A glob would read what is left without a word.
        for path in paths if is_begun else ():
            with contextlib.suppress(OSError):
                remove(path)
        raise


@contextlib.contextmanager
def growing_file(path: Path) -> Iterator[io.FileIO]:
    """A file that is emptied now, and gets each write at once."""
    if is_url(path := _plain(path)):
        raise ValueError(f"{redacted(path)}: only a local file can be written in place")
    if os.path.isfile(path):
        _refuse_read_only(path, os.stat(path))
    descriptor = descriptor_of(path)
    with (
        _naming(path, path),
        io.FileIO(path if descriptor is None else os.dup(descriptor), "w") as file,
    ):
        yield file


@contextlib.contextmanager
def scratch_file(output: Path) -> Iterator[str]:
    """A private, empty file for as long as the block: beside a path, or in TMPDIR for a URL."""
    import tempfile

    if is_url(output := _plain(output)):
        folder = tempfile.gettempdir()
        shown = f"the temporary folder {folder} (TMPDIR)"
    else:
        folder, shown = os.path.dirname(os.path.abspath(output)), output
    with _temporary(folder, "tfmsg", shown) as scratch:
        os.close(os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        yield scratch


@contextlib.contextmanager
def _temporary(folder: str, stem: str, shown: str) -> Iterator[str]:
    """A new hidden name, whose file is gone after the block. Errors call it `shown`."""
    path, process = os.path.join(folder, f".{stem}.{os.urandom(6).hex()}.tmp"), os.getpid()
    try:
        with _naming(shown, path):
            yield path
    finally:
        if os.getpid() == process:
            with contextlib.suppress(OSError):
                os.unlink(path)


@contextlib.contextmanager
def _opened(
    where: str | int, mode: str = "w", permissions: int = 0o666
) -> Iterator[io.BufferedWriter]:
    """After an error nothing is flushed, since that could block, or repeat a parent's bytes."""
    opener = functools.partial(os.open, mode=permissions)
    with io.FileIO(where, mode, opener=opener) as raw:
        file: io.BufferedWriter = io.BufferedWriter(raw)
        yield file
        file.close()


def _refuse_read_only(path: str, old: os.stat_result | None) -> None:
    # A rename asks only the folder for leave, and root is refused nothing.
    as_running = os.access in os.supports_effective_ids
    if old and not (old.st_mode & 0o222 and os.access(path, os.W_OK, effective_ids=as_running)):
        raise OSError(errno.EACCES, "The file is read-only", path)


@contextlib.contextmanager
def _replacing(path: str, old: os.stat_result | None) -> Iterator[io.BufferedWriter]:
    _refuse_read_only(path, old)
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    with _temporary(folder, name[:50], path) as temporary:
        with _opened(temporary, "x", 0o600 if old else 0o666) as file:
            can_stand_in = old is None or _take_after(file.fileno(), old)
            yield file
        is_copied = not can_stand_in and os.path.exists(target)
        (_copy_over if is_copied else os.replace)(temporary, target)


def _take_after(descriptor: int, old: os.stat_result) -> bool:
    """Give a new file the old one's owner and mode. False if it cannot take its place."""
    if old.st_nlink > 1:
        return False
    if sys.platform == "win32":
        return True
    with contextlib.suppress(OSError):
        os.fchown(descriptor, old.st_uid, old.st_gid)
    new = os.fstat(descriptor)
    if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        return False
    with contextlib.suppress(OSError):  # Some file systems have no modes.
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
    return True


def _copy_over(finished: str, target: str) -> None:
    """Put new content into the same file, which so keeps its owner and its other names."""

    def copy(start: int, end: int) -> None:
        with open(finished, "rb") as source, open(target, "r+b") as file:
            file.seek(source.seek(start))
            for offset in range(start, end, _COPY_BYTES):
                file.write(source.read(min(_COPY_BYTES, end - offset)))

    old_size, size = os.path.getsize(target), os.path.getsize(finished)
    try:
        copy(old_size, size)  # First, so that a full disk strikes while the old content is whole.
    except BaseException:
        os.truncate(target, old_size)
        raise
    try:
        copy(0, min(old_size, size))
    except KeyboardInterrupt:
        copy(0, min(old_size, size))  # The old content is gone, so the only whole file is the new.
        raise
    finally:
        os.truncate(target, size)


@contextlib.contextmanager
def _naming(path: str, written: str) -> Iterator[None]:
    """Make a failure to write name the file that the user knows."""
    try:
        yield
    except OSError as error:
        if error.errno is None or error.filename not in (None, written):
            raise
        raise OSError(error.errno, error.strerror, path) from None
