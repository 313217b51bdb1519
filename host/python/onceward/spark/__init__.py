"""An exactly-once sink for Spark: `df.write.format("onceward")` and `df.writeStream.format("onceward")`.

Executors stage and seal files. The driver records them as a batch, and publishes them.
"""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pyspark.sql.datasource import (
    DataSource,
    DataSourceArrowWriter,
    DataSourceStreamArrowWriter,
    WriterCommitMessage,
)
from pyspark.sql.types import StructType
from pyspark.taskcontext import TaskContext

from .. import Batch, Handle, IndeterminateError, _native
from ._settings import Settings

if TYPE_CHECKING:
    import pyarrow as pa

__all__ = ["OncewardDataSource"]

_WAYS_ON = (
    "To finish the earlier job and write nothing more, run with the option ifExists=ignore. "
    "To count its files as taken, finish it and add these rows, run with assumePublished=true."
)


class OncewardDataSource(DataSource):
    """Spark finds it by itself. With Spark Connect, pass it to `spark.dataSource.register`."""

    @classmethod
    def name(cls) -> str:
        return "onceward"

    def writer(self, schema: StructType, overwrite: bool) -> DataSourceArrowWriter:
        return _JobWriter(Settings.parse(self.options, schema, overwrite, is_streaming=False))

    def streamWriter(self, schema: StructType, overwrite: bool) -> DataSourceStreamArrowWriter:
        return _QueryWriter(Settings.parse(self.options, schema, overwrite, is_streaming=True))


@dataclass
class _Staged(WriterCommitMessage):
    """A task's files. A new writer is made for each commit, and only a task can tell it whose they are."""

    writer: str
    run: str
    files: list[Handle]
    #: Only a task sees the session's settings.
    overwrite_mode: str = "static"


def _stage(settings: Settings, batch: Batch, rows: Iterator[pa.RecordBatch]) -> list[Handle]:
    # Arrow takes long to import, and the driver's short-lived processes need none of it.
    from ._task import stage

    return stage(settings, batch, _context().partitionId(), rows)


def _context() -> TaskContext:
    context = TaskContext.get()
    if context is None:
        raise _native.error("bad-argument", "", "only a Spark task can write")
    return context


def _gather(messages: Sequence[WriterCommitMessage | None]) -> list[_Staged]:
    staged = [message for message in messages if isinstance(message, _Staged)]
    if len(staged) < len(messages):
        raise _native.error("input-failed", "", "a task has not finished")
    return staged


class _JobWriter(DataSourceArrowWriter):
    """Spark makes one for the whole job, and pickles it to the tasks and to the commit.

    `abort` stays empty: it is also called after a commit has raised, when the batch may be on record.
    The next commit deletes what is not.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings, self.run = settings, str(uuid.uuid4())
        client, directory = settings.client, settings.directory
        last = client.last_batch(directory, writer=settings.name)
        self.number = (
            (0 if last is None else last + 1) if settings.number is None else settings.number
        )
        self.is_skipped, shown = False, client._connect().location_of(directory)
        if last is not None and self.number < last:
            cause = f"batch {last} is on record, so `batchId` {self.number} would be dropped; use another `name`"
            raise _native.error("bad-argument", shown, cause)
        if settings.if_exists and self.number != last and (last is not None or self._holds_files()):
            if last is not None:
                # The job that wrote here may have died with only some of its files published.
                settings.commit(settings.name, last, self.run, [])
            if settings.if_exists == "error":
                raise _native.error("target-differs", shown, "the directory has been written to")
            self.is_skipped = True

    def _holds_files(self) -> bool:
        names = self.settings.client._connect().names(self.settings.directory)
        return any(not name.startswith(".") for name in names)

    def write(self, iterator: Iterator[pa.RecordBatch]) -> WriterCommitMessage:
        batch = self.settings.batch(self.settings.name, self.number)
        files = [] if self.is_skipped else _stage(self.settings, batch, iterator)
        in_session = _context().getLocalProperty("spark.sql.sources.partitionOverwriteMode")
        return _Staged(self.settings.name, self.run, files, (in_session or "static").lower())

    def commit(self, messages: list[WriterCommitMessage | None]) -> None:
        if self.is_skipped:
            return
        settings, tasks = self.settings, _gather(messages)
        modes = (
            {settings.overwrite_mode}
            if settings.overwrite_mode
            else {task.overwrite_mode for task in tasks}
        )
        try:
            is_recorded = settings.commit(
                settings.name,
                self.number,
                self.run,
                [file for task in tasks for file in task.files],
                is_dynamic="dynamic" in modes,
                # With no number of its own, this may be the failed job, run again.
                undo_unfinished=settings.number is None and not settings.if_exists,
            )
        except IndeterminateError as error:
            error.add_note(_WAYS_ON)
            raise
        if not is_recorded and settings.number is None and settings.if_exists != "ignore":
            cause = "another job has written here meanwhile; give jobs that overlap each a `name`"
            raise _native.error(
                "contended", settings.client._connect().location_of(settings.directory), cause
            )


class _QueryWriter(DataSourceStreamArrowWriter):
    """Batches are keyed by the query's id, which lasts as long as its Spark checkpoint does.

    `abort` stays empty, as in a job.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def write(self, iterator: Iterator[pa.RecordBatch]) -> WriterCommitMessage:
        keys = "sql.streaming.queryId", "spark.jobGroup.id", "streaming.sql.batchId"
        query, run, number = map(_context().getLocalProperty, keys)
        if not (query and run and number):
            raise _native.error("bad-argument", "", "the task is not one of a micro-batch query")
        return _Staged(
            query, run, _stage(self.settings, self.settings.batch(query, int(number)), iterator)
        )

    def commit(self, messages: list[WriterCommitMessage | None], batchId: int) -> None:
        if tasks := _gather(messages):
            files = [file for task in tasks for file in task.files]
            self.settings.commit(tasks[0].writer, batchId, tasks[0].run, files)
