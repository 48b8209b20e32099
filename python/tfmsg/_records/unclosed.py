"""A record file being written, and what becomes of it at a fork, a collection and at exit."""

from __future__ import annotations

import atexit
import contextlib
import io
import os
import sys
import threading
from opcode import opname
from types import ModuleType
from warnings import warn

from tfmsg import _native
from tfmsg._formats import split_suffix
from tfmsg._storage import Path, StorageOptions
from tfmsg._storage.output import growing_file, whole_file
from tfmsg._storage.urls import redacted

_files: set[RecordFile] = set()
_watched_worker = 0


class _Abandoned(Exception):
    """Makes `whole_file` drop what has been written."""


class RecordFile:
    """A writer's file. `_files` holds it, so that the collector cannot take it apart."""

    def __init__(
        self, path: Path, compression: str | None, atomic: bool, storage_options: StorageOptions
    ) -> None:
        self._path, self._process = redacted(os.fsdecode(path)), os.getpid()
        self.is_atomic = atomic
        self._ending = threading.RLock()
        self._failure: BaseException | None = None
        self.earlier_errors = _current_errors()
        compression = split_suffix(path)[1] if compression is None else compression
        with contextlib.ExitStack() as stack:
            stack.callback(_files.discard, self)
            if atomic:
                stream = stack.enter_context(whole_file(path, storage_options))
                self._raw, sink = stream.raw, _native.RecordSink(stream, compression, False)
            else:
                _native.RecordSink(io.BytesIO(), compression, True)  # A bad name empties no file.
                self._raw = raw = stack.enter_context(growing_file(path))
                sink = _native.RecordSink(raw, compression, True)
            self.sink: _native.RecordSink | None = sink
            self._stack = stack.pop_all()
        _add(self)

    def refuse_other_process(self) -> None:
        if os.getpid() != self._process:
            raise ValueError(
                f"{self._path}: its RecordWriter belongs to the process that made it; "
                "give each process a writer and a file of its own"
            )

    def _take_sink(self) -> _native.RecordSink | None:
        sink, self.sink = self.sink, None
        return sink

    def finish(self) -> None:
        self.refuse_other_process()
        with self._ending:
            if sink := self._take_sink():
                with self._stack:
                    sink.finish()
            elif failure := self._failure:
                self._failure = None
                raise failure

    def fail(self, error: BaseException) -> None:
        """Drop the file after a failed write, and raise that failure with the file's name."""
        with self._ending:
            if self._take_sink():
                try:
                    with self._stack:
                        raise error
                except BaseException as named:
                    self._failure = named
                    raise

    def discard(self) -> None:
        with self._ending:
            self._failure = None
            if sink := self._take_sink():
                # The caller's error is kept from `whole_file`, which would blame the output for it.
                with contextlib.suppress(_Abandoned, OSError), self._stack:
                    if not self.is_atomic:  # A log is most wanted after an error.
                        sink.finish()
                    raise _Abandoned

    def end_unclosed(self, is_failing: bool) -> None:
        if self.sink is None:
            return
        if is_failing and self.is_atomic:
            self.discard()
            warn(f"{self._path} was not written: an error left its RecordWriter open", stacklevel=3)
        else:
            self.finish()

    def reserve(self) -> None:
        """Wait for other threads to leave the file, and keep them out for good."""
        self._ending.acquire()
        if self.sink:
            self.sink.reserve()

    def disown(self) -> None:
        """In a forked child. What is buffered is the parent's to write."""
        self._ending = threading.RLock()
        self._raw.close()
        self.sink = None
        _files.discard(self)


def _add(file: RecordFile) -> None:
    global _watched_worker
    _files.add(file)
    # A forked worker of multiprocessing leaves by `os._exit`, after only these finalizers.
    workers = sys.modules.get("multiprocessing")
    if workers and workers.parent_process() and _watched_worker != os.getpid():
        from multiprocessing.util import Finalize

        _watched_worker = os.getpid()
        Finalize(None, lambda: _end(_verdicts()), exitpriority=-100)


def _current_errors() -> set[tuple[int, str]]:
    """Marks of the errors under way. To hold one would keep its frames, and so a writer, alive."""
    # The second is ending the program. At a prompt, none does.
    errors = (sys.exception(), None if hasattr(sys, "ps1") else getattr(sys, "last_value", None))
    return {(id(error), type(error).__name__) for error in errors if _is_failure(error)}


def _is_failure(error: BaseException | None) -> bool:
    if isinstance(error, SystemExit):
        return error.code not in (0, None)
    return error is not None and not isinstance(error, GeneratorExit | StopIteration)


def is_dropped_by_error(earlier_errors: set[tuple[int, str]]) -> bool:
    """For a `__del__`: whether an error is under way, or has unwound the object's frame.

    A traceback keeps such a frame until the handler ends. By then Python reports no error, and the
    one sign is the instruction that lets go of it.
    """
    if _current_errors() - earlier_errors:
        return True
    frame = sys._getframe(1).f_back  # noqa: SLF001
    if frame is None:
        return False
    codes = frame.f_code.co_code[::2]
    before, after = (
        [opname[code] for code in part if opname[code] != "EXTENDED_ARG"]
        for part in (codes[: frame.f_lasti // 2 + 1][-8:], codes[frame.f_lasti // 2 + 1 :][:4])
    )
    # `except ... as name` goes on with `name = None; del name`.
    unbinds = before[-3:-2] == ["POP_EXCEPT"] and any(op.startswith("DELETE_") for op in after[:1])
    return unbinds or before[-1:] == ["POP_EXCEPT"]


def _end(verdicts: dict[RecordFile, bool]) -> None:
    with contextlib.ExitStack() as stack:  # One file's failure does not cost the others.
        for file, is_failing in verdicts.items():
            stack.callback(file.end_unclosed, is_failing)


def _verdicts() -> dict[RecordFile, bool]:
    return {file: bool(_current_errors() - file.earlier_errors) for file in _files.copy()}


class _AfterAtexit:
    """`atexit` lets go of its handlers once all have run, and then Python stops daemon threads."""

    def __call__(self) -> None:
        pass

    def __del__(self) -> None:
        verdicts = _verdicts()
        for file in verdicts:
            file.reserve()
        # Python now collects the program's objects, and then empties the modules that are still
        # alive, newest first. So this comes after their `__del__`s, and while `os` still works.
        last = sys.modules["_tfmsg_exit"] = vars(sys)["_tfmsg_exit"] = ModuleType("_tfmsg_exit")
        vars(last)["ending"] = _Ending(verdicts)


class _Ending:
    def __init__(self, verdicts: dict[RecordFile, bool]) -> None:
        self._verdicts = verdicts

    def __del__(self) -> None:
        if sys.is_finalizing():
            _end(_verdicts() | self._verdicts)


def _disown_all() -> None:
    for file in _files.copy():
        file.disown()


atexit.register(_AfterAtexit())
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown_all)
