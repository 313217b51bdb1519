"""Streams as file objects.

Only `commit()` and a clean exit from `with` publish. `close()` does not, because `TextIOWrapper`,
`gzip` and `pyarrow` close what they wrap even after an error.
"""

from __future__ import annotations

import codecs
import contextlib
import io
import json
import os
import warnings
from collections.abc import Callable
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from . import _native
from ._errors import Error
from ._handle import Handle

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

os.register_at_fork(after_in_child=_native.note_fork)

BinaryMode = Literal["wb", "xb"]
TextMode = Literal["w", "wt", "x", "xt"]


class OpenOptions(TypedDict, total=False):
    """The keywords for opening or recovering a file."""

    #: The commit may replace the file that is there now, and no later one.
    overwrite: bool
    #: Open: stage in this directory of the same store, not in `.onceward` beside the target.
    staging: str | None
    #: Recover: check only lengths now, and the checksums when the file is sealed.
    defer_checksums: bool
    #: Recover: keep only so many bytes.
    resume_at: int | None
    #: For text, as for the built-in `open`. The encoding is UTF-8 by default.
    encoding: str | None
    errors: str | None
    newline: str | None


class BinaryFile(io.BufferedIOBase):
    """A file being written. Nothing is durable before `persist()`, or visible before `commit()`."""

    def __init__(self, stream: _native.Stream, name: str, *, is_kept: bool) -> None:
        self._stream = stream
        self._process = os.getpid()
        self.name = name
        self.mode = "wb"
        # Whether someone has a handle, and so may need the staged bytes.
        self._is_kept = is_kept
        self._publishes = not stream.is_owned()
        self._is_ending = self._has_ended = False
        self._failure: BaseException | None = None
        # Spares each small write a call in Python.
        vars(self)["write"] = stream.write

    def write(self, data: ReadableBuffer, /) -> int:
        """Adds all of any buffer, and returns its size in bytes."""
        self._require_open()
        return self._stream.write(data)

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        self._require_open()
        return self._stream.position()

    def flush(self) -> None:
        """Hands the bytes to the store. Only `persist()` makes them durable."""
        self._require_open()
        if not self._is_ending:
            self._stream.flush()

    def persist(self) -> Handle:
        """Makes everything written durable, and returns the handle that resumes from here."""
        self._require_sound()
        self._is_kept = True
        return Handle(self._stream.persist())

    def seal(self) -> Handle:
        """Closes the file, and returns the handle that publishes it from any process."""
        self.close()
        return self.persist()

    def close(self) -> None:
        """Makes the file durable and ends it. It does not publish it."""
        if not self.closed:
            self._mark_closed()
            try:
                self._stream.seal()
            except BaseException as failure:
                self._failure = failure
                raise

    def commit(self) -> bool:
        """Publishes the file. False if the same bytes were there. After a failure it can be repeated."""
        self._require_sound()
        is_new = self._stream.commit()
        self._has_ended = True
        self._mark_closed()
        return is_new

    def discard(self) -> None:
        """Deletes all that the file has staged, which voids its handles."""
        self._has_ended = True
        self._mark_closed()
        self._stream.discard()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._has_ended or self._process != os.getpid():
            return
        if kind is None and self._publishes:
            self.commit()
        elif kind is None:
            self.close()
            self._require_sound()
        elif self._is_kept:
            self._has_ended = True
            self._mark_closed()
            self._stream.abandon()
        else:
            # What cannot be deleted now is left to `gc`, and the caller's own exception counts.
            with contextlib.suppress(Error):
                self.discard()

    def __del__(self) -> None:
        is_lost = self._publishes and not (self._has_ended or self._is_kept)
        if is_lost and self._process == os.getpid() and not self._stream.is_committed():
            message = f"{self.name!r} was never committed, so it is not published"
            warnings.warn(message, RuntimeWarning, stacklevel=2)

    def __repr__(self) -> str:
        return f"<onceward.BinaryFile name={self.name!r}>"

    def _mark_closed(self) -> None:
        self._is_ending = True
        vars(self).pop("write", None)
        super().close()

    def _require_open(self) -> None:
        if self.closed:
            raise _native.error("bad-argument", self.name, "I/O operation on closed file")

    def _require_sound(self) -> None:
        if self._failure:
            raise _native.error("poisoned", self.name, "closing it failed") from self._failure


class TextFile(io.TextIOWrapper):
    """A `BinaryFile` that takes text."""

    def __init__(self, binary: BinaryFile, **text: Any) -> None:
        self._binary, vars(self)["mode"] = binary, "w"
        # The wrapper asks only a seekable file where it is, and must know that to write one BOM.
        vars(binary)["seekable"] = lambda: True
        try:
            super().__init__(binary, **text)
        finally:
            del vars(binary)["seekable"]

    def persist(self) -> Handle:
        """See `BinaryFile.persist`."""
        return self._flushed().persist()

    def seal(self) -> Handle:
        """See `BinaryFile.seal`."""
        return self._flushed().seal()

    def commit(self) -> bool:
        """See `BinaryFile.commit`."""
        return self._flushed().commit()

    def discard(self) -> None:
        """See `BinaryFile.discard`."""
        self._binary.discard()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            if kind is None and self._binary._process == os.getpid():
                self._flushed()
        except BaseException as failure:
            self._binary.__exit__(type(failure), failure, None)
            raise
        self._binary.__exit__(kind, error, traceback)

    def __del__(self) -> None:
        """Unlike the wrapper's own, it neither writes nor closes."""

    def _flushed(self) -> BinaryFile:
        if not self.closed:
            self.flush()
        return self._binary


def start(
    begin: Callable[[str], _native.Stream],
    name: str,
    mode: str,
    options: OpenOptions,
    *,
    is_kept: bool = False,
) -> BinaryFile | TextFile:
    """Checks the mode and the options, and only then calls `begin` with those for the stream."""
    if unknown := options.keys() - OpenOptions.__annotations__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    text = {key: options.get(key) for key in ("encoding", "errors", "newline")}
    if mode not in ("wb", "xb", "w", "wt", "x", "xt"):
        cause = f"the mode is 'wb' or 'w', not {mode!r}; recover() goes on with an unfinished file"
        raise _native.error("bad-argument", name, cause)
    if "b" in mode and any(value is not None for value in text.values()):
        raise _native.error(
            "bad-argument", name, "binary mode takes no encoding, errors or newline"
        )
    if "x" in mode and options.get("overwrite"):
        raise _native.error("bad-argument", name, "mode 'x' never overwrites")
    text["encoding"] = codecs.lookup(options.get("encoding") or "utf-8").name
    flags = {key: bool(options.get(key)) for key in ("overwrite", "defer_checksums")}
    stream = begin(json.dumps(flags | {key: options.get(key) for key in ("staging", "resume_at")}))
    binary = BinaryFile(stream, name, is_kept=is_kept)
    if "b" in mode:
        return binary
    try:
        return TextFile(binary, **text)
    except BaseException as failure:
        binary.__exit__(type(failure), failure, None)
        raise
