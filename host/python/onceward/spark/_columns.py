"""Arrow columns as Spark stores them, and as it spells them in text."""

from __future__ import annotations

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from ._zones import on_the_wall

Retype = Callable[[pa.DataType], pa.DataType]


def _retyped(kind: pa.DataType, leaf: Retype) -> pa.DataType:
    def field(old: pa.Field) -> pa.Field:
        # Spark leaves nulls in the fields of a null struct, whatever their schema says.
        return old.with_type(_retyped(old.type, leaf)).with_nullable(True)

    if pa.types.is_map(kind):
        return pa.map_(field(kind.key_field).with_nullable(False), field(kind.item_field))
    if pa.types.is_list(kind):
        return pa.list_(field(kind.value_field))
    if pa.types.is_large_list(kind):
        return pa.large_list(field(kind.value_field))
    if pa.types.is_struct(kind):
        return pa.struct(map(field, kind))
    return leaf(kind)


def _same_bits(kind: pa.DataType) -> pa.DataType:
    # Arrow knows few of Java's names for zones, and a moment is the same in all.
    if pa.types.is_timestamp(kind) and kind.tz:
        return pa.timestamp(kind.unit, "UTC")
    if pa.types.is_duration(kind):
        return pa.int64()
    return pa.int32() if str(kind) == "month_interval" else kind


def _in_microseconds(kind: pa.DataType) -> pa.DataType:
    return pa.time64("us") if pa.types.is_time64(kind) else kind


def stored(column: pa.Array) -> pa.Array:
    """With the types that Spark's own Parquet has. The file's metadata says what they stand for."""
    column = column.view(_retyped(column.type, _same_bits))
    kind = _retyped(column.type, _in_microseconds)
    return column if kind == column.type else column.cast(kind)


def _is_moment(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_time(kind))


def with_times_spelled(column: pa.Array) -> pa.Array:
    """A stored column, with its dates and times as text, at any depth. Python's own end with the year 9999."""
    kind = column.type
    if _retyped(kind, lambda leaf: pa.string() if _is_moment(leaf) else leaf) == kind:
        return column
    if pa.types.is_struct(kind):
        fields = [with_times_spelled(field) for field in column.flatten()]
        return pa.StructArray.from_arrays(fields, kind.names, mask=column.is_null())
    if not pa.types.is_nested(kind):
        return spelled(column)
    # A mask needs offsets that start with the array.
    column = pa.concat_arrays([column])
    if pa.types.is_map(kind):
        items = with_times_spelled(column.items)
        return pa.MapArray.from_arrays(column.offsets, column.keys, items, mask=column.is_null())
    values = with_times_spelled(column.values)
    return type(column).from_arrays(column.offsets, values, mask=column.is_null())


def spelled(column: pa.Array) -> pa.Array:
    """A stored column of a plain type, as text that Spark reads with no option."""
    kind = column.type
    if pa.types.is_decimal(kind):
        values = column.to_pylist()
        return pa.array([None if it is None else f"{it:f}" for it in values], pa.string())
    if pa.types.is_timestamp(kind):
        text = spelled(column.view(pa.timestamp(kind.unit)).cast(pa.string()))
        return pc.replace_substring_regex(text, r" (.*)", r"T\1Z" if kind.tz else r"T\1")
    text = column.cast(pa.string())
    if pa.types.is_floating(kind):
        for ours, theirs in [(r"^(-?\d+)$", r"\1.0"), ("inf", "Infinity"), ("-?nan", "NaN")]:
            text = pc.replace_substring_regex(text, ours, theirs)
    return text


def partition_values(column: pa.Array) -> list[str]:
    """As Spark spells them in a directory's name: a moment in the session's zone, and nothing for null."""
    kind = column.type
    if pa.types.is_timestamp(kind) and kind.tz:
        moments = column.view(pa.int64()).to_pylist()
        local = [None if it is None else on_the_wall(it, kind.tz) for it in moments]
        column = pa.array(local, pa.timestamp("us"))
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        text = pc.replace_substring_regex(column.cast(pa.string()), r"\.?0*$", "")
    else:
        text = spelled(column)
    return [value or "" for value in text.to_pylist()]
