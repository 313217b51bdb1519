"""Sinks: records go in, rolled files come out, and no crash loses or repeats one."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from . import _native
from ._errors import Error
from ._files import BinaryFile
from ._root import Report, report

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class Sink:
    """The one writer of a directory's files with one name. Opening it again fences this one.

    After an error other than a refused record, open it again. Leaving `with` saves nothing: only
    `checkpoint` and `finish` know the source's position. So a clean exit with later records raises.
    """

    def __init__(self, native: _native.Sink, position: bytes | None, suffix: str) -> None:
        self._native = native
        self._suffix = suffix
        #: Where the source had to go on from when the sink was opened; None for a new sink.
        self.position = position

    def write(self, record: ReadableBuffer, partition: str = "") -> None:
        """Adds one record, with its line ending. A partition is a directory, such as `day=1`."""
        self._native.write(partition, record)

    def set_header(self, header: bytes) -> None:
        """Sets the header for the records that follow. If it is another, they start new files."""
        self._native.set_header(header)

    def roll(self) -> None:
        """Ends every open file. The next checkpoint publishes them."""
        self._native.roll()

    @contextlib.contextmanager
    def file(self, *, partition: str = "", suffix: str | None = None) -> Iterator[BinaryFile]:
        """A whole file, for a format with a footer. The next checkpoint publishes it.

        It has the sink's suffix by default, and neither header nor compression.
        """
        stream = self._native.begin_file(partition, self._suffix if suffix is None else suffix)
        try:
            with contextlib.closing(BinaryFile(stream, "", is_kept=True)) as file:
                yield file
        except BaseException:
            with contextlib.suppress(Error):
                self._native.end_file(stream, False)
            raise
        self._native.end_file(stream, True)

    @property
    def wants_checkpoint(self) -> bool:
        """Whether so many files have rolled that a checkpoint should not wait for its time."""
        return self._native.wants_checkpoint()

    def checkpoint(self, position: bytes) -> Report:
        """Makes all records so far durable together with `position`, and publishes rolled files."""
        return report(self._native.checkpoint(position))

    def finish(self, position: bytes) -> Report:
        """Rolls and publishes every file, and ends the sink. A later run goes on from `position`."""
        return report(self._native.finish(position))

    def prepare(self, number: int, position: bytes) -> None:
        """The first phase, for your own coordinator: as `checkpoint`, but it publishes nothing."""
        self._native.prepare(number, position)

    def commit(self, number: int) -> Report:
        """The second phase, for this checkpoint and those before it."""
        return report(self._native.commit(number))

    def abort(self, number: int) -> None:
        """Forgets a prepared checkpoint. Its records belong to the next one."""
        self._native.abort(number)

    def close(self) -> None:
        """Lets go of the sink as a crash would: the records since the last checkpoint are dropped."""
        self._native.close(abandoned=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._native.close(abandoned=kind is not None)
