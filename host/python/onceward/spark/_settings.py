"""A write's options, checked on the driver before any task starts."""

from __future__ import annotations

import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn

from pyspark.sql.types import StructType

from .. import Batch, Client, Handle, _native
from .._shortcuts import locate
from ._types import is_plain, misfit

_COMPRESSIONS = {
    "parquet": ("snappy", "zstd", "gzip", "lz4", "none"),
    "json": ("none", "gzip", "zstd"),
    "csv": ("none", "gzip", "zstd"),
}
_ALWAYS = {
    "path",
    "format",
    "compression",
    "header",
    "sep",
    "escape",
    "partitionby",
    "assumepublished",
}
_IN_A_JOB = {"name", "batchid", "ifexists", "partitionoverwritemode"}
_IN_A_QUERY = {"checkpointlocation", "queryname"}
_TYPED_STORAGE = {
    "single_writer",
    "retry_for",
    "stall_timeout",
    "bwlimit",
    "part_size",
    "concurrency",
}


def _refuse(cause: str) -> NoReturn:
    raise _native.error("bad-argument", "", cause)


def _choose(options: Mapping[str, str], key: str, choices: Sequence[str]) -> str:
    """The first choice is the default."""
    value = options.get(key.lower(), choices[0]).lower()
    if value not in choices:
        _refuse(f"the option `{key}` is one of {', '.join(filter(None, choices))}, not {value!r}")
    return value


def _check_types(schema: StructType, form: str) -> None:
    for field in schema.fields:
        if what := misfit(field.dataType, form):
            better = "cast it" if misfit(field.dataType, "parquet") else "cast it, or use Parquet"
            _refuse(f"{form} cannot hold the column {field.name!r}, which has {what}; {better}")


def _storage_options(options: Mapping[str, str]) -> dict[str, object]:
    given = {
        key.removeprefix("s3."): value for key, value in options.items() if key.startswith("s3.")
    }
    try:
        return {key: json.loads(it) if key in _TYPED_STORAGE else it for key, it in given.items()}
    except ValueError:
        _refuse(
            f"these `s3.` options are numbers, or true or false: {', '.join(sorted(_TYPED_STORAGE))}"
        )


def _partition_columns(text: str, schema: StructType) -> tuple[str, ...]:
    names = {name.lower(): name for name in schema.names}
    if len(names) < len(schema.names):
        _refuse("two columns have one name")
    wanted = [name.strip() for name in text.split(",") if name.strip()]
    for name in wanted:
        if name.lower() not in names or not is_plain(schema[names[name.lower()]].dataType):
            _refuse(f"`partitionBy` takes columns of plain types, and {name!r} is none")
    columns = tuple(dict.fromkeys(names[name.lower()] for name in wanted))
    if len(columns) == len(names):
        _refuse("no column is left to write, beside those of `partitionBy`")
    return columns


@dataclass(frozen=True)
class Settings:
    client: Client
    directory: str
    format: str
    compression: str
    header: bool
    separator: str
    escape: str
    #: The columns beside those of `partition_by`, in Spark's JSON.
    file_schema: str
    partition_by: tuple[str, ...]
    replace: bool
    #: "static" or "dynamic"; empty if the session's setting counts.
    overwrite_mode: str
    assume_published: bool
    name: str
    number: int | None
    if_exists: str

    @classmethod
    def parse(
        cls, given: Mapping[str, str], schema: StructType, replace: bool, *, is_streaming: bool
    ) -> Settings:
        options = {key.lower(): value for key, value in given.items()}
        known = _ALWAYS | (_IN_A_QUERY if is_streaming else _IN_A_JOB)
        if unknown := sorted(key for key in options.keys() - known if not key.startswith("s3.")):
            _refuse(
                f"the option {unknown[0]!r} is unknown here; known are {', '.join(sorted(known))} and s3.*"
            )
        if "path" not in options:
            _refuse("give the output directory to save() or start()")
        form = _choose(options, "format", list(_COMPRESSIONS))
        partition_by = _partition_columns(options.get("partitionby", ""), schema)
        written = StructType([field for field in schema.fields if field.name not in partition_by])
        _check_types(written, form)
        separator, number = options.get("sep", ","), options.get("batchid")
        if len(separator.encode()) != 1 or separator in '"\\\r\n\0':
            _refuse("the option `sep` is one ASCII character, and no quote or backslash")
        if number is not None and not (number.isdecimal() and len(number) < 20):
            _refuse(f"the option `batchId` is a number from 0 up, not {number!r}")
        # Hadoop's spellings of a bucket and of a file.
        path = (
            options["path"].replace("s3a://", "s3://", 1)
            if options["path"].startswith("s3a://")
            else options["path"]
        )
        if path.startswith("file:/") and not path.startswith("file://"):
            path = path.removeprefix("file:")
        client, directory = locate(path, _storage_options(options))
        return cls(
            client,
            directory,
            format=form,
            compression=_choose(options, "compression", _COMPRESSIONS[form]),
            header=_choose(options, "header", ("true", "false")) == "true",
            separator=separator,
            escape=_choose(options, "escape", ("\\", '"')),
            file_schema=written.json(),
            partition_by=partition_by,
            replace=replace,
            overwrite_mode=_choose(options, "partitionOverwriteMode", ("", "static", "dynamic")),
            assume_published=_choose(options, "assumePublished", ("false", "true")) == "true",
            # Jobs with no number take the next one, which must not use up a caller's.
            name=options.get("name", "" if number is None else "numbered"),
            number=None if number is None else int(number),
            if_exists=_choose(options, "ifExists", ("", "error", "ignore")),
        )

    def batch(self, writer: str, number: int) -> Batch:
        return self.client.batch(self.directory, number, writer=writer)

    def commit(
        self,
        writer: str,
        number: int,
        run: str,
        files: list[Handle],
        *,
        is_dynamic: bool = False,
        undo_unfinished: bool = False,
    ) -> bool:
        """Whether this call made the record."""
        by_partition = is_dynamic and bool(self.partition_by)
        report = self.batch(writer, number).commit(
            run,
            files,
            replace=self.replace and not by_partition,
            replace_partitions=self.replace and by_partition,
            undo_unfinished=undo_unfinished,
            assume_published=self.assume_published,
        )
        for failure in report["cleanup_failures"]:
            warnings.warn(
                f"onceward could not delete {failure['object']!r}: {failure['message']}",
                stacklevel=1,
            )
        return bool(report["recorded"])
