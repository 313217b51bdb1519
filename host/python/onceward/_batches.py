"""Batches: many tasks stage files, and one driver publishes them, once for each batch number."""

from __future__ import annotations

from collections.abc import Iterable

from ._files import BinaryFile
from ._handle import Handle
from ._root import Connection, Report, report, to_json


class Batch:
    """One batch of one writer. It holds nothing, so it can be pickled and sent to its tasks."""

    def __init__(self, connect: Connection, directory: str, writer: str, number: int) -> None:
        self._connect, self._key = connect, (directory, writer, number)

    def open(self, *, partition: str = "", task: int = 0, suffix: str = "") -> BinaryFile:
        """For a task: starts a file. Hand what its `seal()` returns to the driver."""
        native = self._connect()
        stream = native.open_in_batch(self._key, partition, task, suffix)
        return BinaryFile(stream, native.location_of(self._key[0]), is_kept=False)

    def commit(
        self,
        run: str,
        files: Iterable[bytes],
        *,
        replace: bool = False,
        replace_partitions: bool = False,
        undo_unfinished: bool = False,
        assume_published: bool = False,
    ) -> Report:
        """For the driver: publishes `files` as this batch, unless its number has been recorded.

        `run` names this life of the driver; its first commit fences the runs before it. With `replace`,
        the files of earlier batches are then deleted; with `replace_partitions`, only those in this batch's
        partitions. With `undo_unfinished`, a batch that an earlier run left half published is deleted,
        not finished. It can be repeated after any failure.
        """
        handles: list[bytes] = [Handle(file) for file in files]
        options = {
            "replace": replace,
            "replace_partitions": replace_partitions,
            "undo_unfinished": undo_unfinished,
            "assume_published": assume_published,
        }
        flags = to_json({key: bool(value) for key, value in options.items()})
        return report(self._connect().commit_batch(self._key, run, handles, flags))
