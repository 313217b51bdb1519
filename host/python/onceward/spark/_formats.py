"""Arrow tables as Parquet, CSV or JSON lines."""

from __future__ import annotations

import base64
import decimal
import json
import math
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
import pyspark

from .. import BinaryFile
from . import _columns
from ._settings import Settings


class Encoder(Protocol):
    def write_table(self, table: pa.Table, /) -> None: ...
    def close(self) -> None: ...


def suffix(settings: Settings) -> str:
    endings = {} if settings.format == "parquet" else {"gzip": ".gz", "zstd": ".zst"}
    return f".{settings.format}{endings.get(settings.compression, '')}"


def encoder(settings: Settings, file: BinaryFile, schema: pa.Schema) -> Encoder:
    if settings.format == "parquet":
        # By these Spark knows its own types, and that the dates need no change of calendar.
        metadata = {
            "org.apache.spark.sql.parquet.row.metadata": settings.file_schema,
            "org.apache.spark.version": pyspark.__version__,
        }
        parquet: Encoder = pyarrow.parquet.ParquetWriter(
            file, schema.with_metadata(metadata), compression=settings.compression
        )
        return parquet
    out = pa.PythonFile(file, "w")
    if settings.compression != "none":
        out = pa.CompressedOutputStream(out, settings.compression)
    return _Csv(settings, out, schema) if settings.format == "csv" else _JsonLines(out)


class _Csv:
    """Arrow's own writer can only double a quote, which Spark does not read unless it is told to."""

    def __init__(self, settings: Settings, out: pa.NativeFile, schema: pa.Schema) -> None:
        self.out, self.separator, self.escape = out, settings.separator, settings.escape
        if settings.header:
            self.write_rows([pa.array([name]) for name in schema.names])

    def write_table(self, table: pa.Table) -> None:
        for rows in table.to_batches(max_chunksize=4096):
            self.write_rows(rows.columns)

    def write_rows(self, columns: list[pa.Array]) -> None:
        # Spark passes over an empty line, and reads "" as null.
        nothing = '""' if len(columns) == 1 else ""
        fields = [self.fields(column).fill_null(nothing) for column in columns]
        lines = pc.binary_join_element_wise(*fields, self.separator)
        self.out.write("".join(f"{line}\n" for line in lines.to_pylist()).encode())

    def fields(self, column: pa.Array) -> pa.Array:
        text = escaped = _columns.spelled(column)
        for special in dict.fromkeys([self.escape, '"']):
            escaped = pc.replace_substring(escaped, special, self.escape + special)
        quoted = pc.binary_join_element_wise('"', escaped, '"', "")
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            return quoted
        return pc.if_else(pc.match_substring(text, self.separator), quoted, text)

    def close(self) -> None:
        self.out.close()


class _JsonLines:
    def __init__(self, out: pa.NativeFile) -> None:
        self.out = out

    def write_table(self, table: pa.Table) -> None:
        for rows in table.to_batches(max_chunksize=4096):
            columns = [_columns.with_times_spelled(column) for column in rows.columns]
            spelled = pa.record_batch(columns, rows.schema.names)
            lines = map(_line, spelled.to_pylist(maps_as_pydicts="strict"))
            self.out.write("".join(lines).encode())

    def close(self) -> None:
        self.out.close()


_plain = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


def _line(row: dict[str, Any]) -> str:
    try:
        return _plain(row) + "\n"
    except (TypeError, ValueError):
        return _json(row) + "\n"


def _json(value: object) -> str:
    """Spells what `json` cannot, as Spark does. A decimal keeps all its digits."""
    match value:
        case dict():
            pairs = (f"{_plain(key)}:{_json(item)}" for key, item in value.items())
            return "{" + ",".join(pairs) + "}"
        case list():
            return "[" + ",".join(map(_json, value)) + "]"
        case decimal.Decimal():
            return f"{value:f}"
        case float() if not math.isfinite(value):
            return f'"{json.dumps(value)}"'
        case bytes():
            return f'"{base64.b64encode(value).decode()}"'
        case _:
            return _plain(value)
