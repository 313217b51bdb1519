"""Arrow tables as Parquet, CSV or JSON lines."""

from __future__ import annotations

import base64
import datetime
import decimal
import json
import math
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from .. import BinaryFile
from ._settings import Settings


class Encoder(Protocol):
    def write_table(self, table: pa.Table, /) -> None: ...
    def close(self) -> None: ...


def suffix(settings: Settings) -> str:
    endings = {} if settings.format == "parquet" else {"gzip": ".gz", "zstd": ".zst"}
    return f".{settings.format}{endings.get(settings.compression, '')}"


def encoder(settings: Settings, file: BinaryFile, schema: pa.Schema) -> Encoder:
    if settings.format == "parquet":
        parquet: Encoder = pyarrow.parquet.ParquetWriter(
            file, schema, compression=settings.compression
        )
        return parquet
    out = pa.PythonFile(file, "w")
    if settings.compression != "none":
        out = pa.CompressedOutputStream(out, settings.compression)
    return _Csv(settings, out, schema) if settings.format == "csv" else _JsonLines(out)


class _Csv:
    def __init__(self, settings: Settings, out: pa.NativeFile, schema: pa.Schema) -> None:
        options = pyarrow.csv.WriteOptions(
            include_header=settings.header, delimiter=settings.separator
        )
        self.out, self.writer = out, pyarrow.csv.CSVWriter(out, schema, write_options=options)

    def write_table(self, table: pa.Table) -> None:
        self.writer.write_table(table)

    def close(self) -> None:
        self.writer.close()
        self.out.close()


class _JsonLines:
    def __init__(self, out: pa.NativeFile) -> None:
        self.out = out

    def write_table(self, table: pa.Table) -> None:
        for rows in table.to_batches(max_chunksize=4096):
            lines = map(_line, rows.to_pylist(maps_as_pydicts="strict"))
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
            keys = (text if (text := _json(key)).startswith('"') else _plain(text) for key in value)
            pairs = zip(keys, map(_json, value.values()), strict=True)
            return "{" + ",".join(f"{key}:{text}" for key, text in pairs) + "}"
        case list():
            return "[" + ",".join(map(_json, value)) + "]"
        case decimal.Decimal():
            return f"{value:f}"
        case float() if not math.isfinite(value):
            return f'"{json.dumps(value)}"'
        case bytes():
            return f'"{base64.b64encode(value).decode()}"'
        case datetime.date() | datetime.time():
            return f'"{value.isoformat()}"'
        case datetime.timedelta():
            return _plain(value.total_seconds())
        case _:
            return _plain(value)
