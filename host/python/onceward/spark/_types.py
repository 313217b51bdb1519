"""Which of Spark's types each format holds, so that Spark reads back equal values."""

from __future__ import annotations

from pyspark.sql import types
from pyspark.sql.types import ArrayType, DataType, MapType, StructType, UserDefinedType

#: These have one spelling as text, in a partition's name or in CSV.
_PLAIN = (
    types.BooleanType,
    types.ByteType,
    types.ShortType,
    types.IntegerType,
    types.LongType,
    types.FloatType,
    types.DoubleType,
    types.DecimalType,
    types.StringType,
    types.CharType,
    types.VarcharType,
    types.DateType,
    types.TimeType,
    types.TimestampType,
    types.TimestampNTZType,
)
_IN_JSON = (*_PLAIN, types.BinaryType, types.NullType)
_IN_PARQUET = (*_IN_JSON, types.DayTimeIntervalType, types.YearMonthIntervalType, types.VariantType)


def is_plain(kind: DataType) -> bool:
    return isinstance(kind, _PLAIN)


def misfit(kind: DataType, form: str) -> str | None:
    """What the format cannot hold of a type, if anything."""
    if form == "csv":
        return None if is_plain(kind) else kind.simpleString()
    match kind:
        case UserDefinedType():
            parts = [kind.sqlType()]
        case ArrayType():
            parts = [kind.elementType]
        case MapType() if form == "json" and not isinstance(kind.keyType, types.StringType):
            return "a map whose keys are not strings"
        case MapType():
            parts = [kind.keyType, kind.valueType]
        case StructType() if len({name.lower() for name in kind.names}) < len(kind.names):
            return "a struct in which two fields have one name"
        case StructType() if not kind.fields:
            return "a struct with no field"
        case StructType():
            parts = [field.dataType for field in kind.fields]
        case _:
            fits = isinstance(kind, _IN_JSON if form == "json" else _IN_PARQUET)
            return None if fits else kind.simpleString()
    return next(filter(None, (misfit(part, form) for part in parts)), None)
