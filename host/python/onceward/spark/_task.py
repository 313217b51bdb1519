"""A task's work: sorting its rows into partitions, and staging a file for each, in bounded memory."""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator

import pyarrow as pa

from .. import Batch, BinaryFile, Error, Handle, partition_name
from . import _columns
from ._formats import Encoder, encoder, suffix
from ._settings import Settings

#: Rows wait until they take this much, so that row groups are large. Then the largest partition's go.
_MOST_WAITING = 64 << 20
#: On S3 each open file holds a part in memory. One more ends the file that was written longest ago.
_MOST_OPEN = 16


def _partitions(
    rows: pa.RecordBatch, columns: tuple[str, ...]
) -> Iterator[tuple[str, pa.RecordBatch]]:
    names = [name for name in rows.schema.names if name not in columns]
    rest = pa.record_batch([_columns.stored(rows.column(name)) for name in names], names)
    if not columns:
        yield "", rest
        return
    keys = [f"key{at}" for at in range(len(columns))]
    numbers = pa.array(range(rows.num_rows), pa.int32())
    table = pa.table([*(rows.column(name) for name in columns), numbers], [*keys, "row"])
    groups = table.group_by(keys, use_threads=False).aggregate([("row", "list")])
    values = [_columns.partition_values(groups[key].combine_chunks()) for key in keys]
    for chosen, *own in zip(groups["row_list"], *values, strict=True):
        yield "/".join(map(partition_name, columns, own)), rest.take(chosen.values)


class _Files:
    def __init__(self, settings: Settings, batch: Batch, task: int) -> None:
        self.settings, self.batch, self.task = settings, batch, task
        self.open: dict[str, tuple[BinaryFile, Encoder]] = {}
        self.sealed: list[Handle] = []

    def write(self, partition: str, rows: list[pa.RecordBatch]) -> None:
        table = pa.Table.from_batches(rows)
        if partition in self.open:
            self.open[partition] = self.open.pop(partition)
        else:
            if len(self.open) >= _MOST_OPEN:
                self.seal(next(iter(self.open)))
            file = self.batch.open(
                partition=partition, task=self.task, suffix=suffix(self.settings)
            )
            self.open[partition] = file, encoder(self.settings, file, table.schema)
        self.open[partition][1].write_table(table)

    def seal(self, partition: str) -> None:
        file, encoding = self.open[partition]
        encoding.close()
        self.sealed.append(file.seal())
        del self.open[partition]

    def give_up(self) -> None:
        """Frees the space early. The next commit would collect it too."""
        for file, encoding in self.open.values():
            with contextlib.suppress(OSError, ValueError):
                encoding.close()
            with contextlib.suppress(Error):
                file.discard()


def stage(
    settings: Settings, batch: Batch, task: int, batches: Iterator[pa.RecordBatch]
) -> list[Handle]:
    files = _Files(settings, batch, task)
    waiting: defaultdict[str, list[pa.RecordBatch]] = defaultdict(list)
    sizes: Counter[str] = Counter()
    try:
        for rows in batches:
            for partition, own in _partitions(rows, settings.partition_by):
                if own.num_rows:
                    waiting[partition].append(own)
                    # Each slice has a cost of its own, which counts when there are many.
                    sizes[partition] += own.nbytes + 512 * own.num_columns
            excess = sizes.total() - _MOST_WAITING
            for partition, size in sizes.most_common() if excess > 0 else ():
                files.write(partition, waiting.pop(partition))
                del sizes[partition]
                if (excess := excess - size) <= 0:
                    break
        for partition in dict.fromkeys([*files.open, *waiting]):
            if partition in waiting:
                files.write(partition, waiting.pop(partition))
            files.seal(partition)
    except BaseException:
        files.give_up()
        raise
    return files.sealed
