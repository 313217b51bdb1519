"""Each type and option reads back equal with Spark's own readers, or is refused on the driver."""

import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql.types import StructType

import onceward
from onceward.spark import OncewardDataSource

TEXTS = r"""'é,"', 'a\\', '\\"', '"', '""x', ' padded ', '#', 'null', '\\n'"""
#: For each column, an expression for each of its rows. One more row is null.
PLAIN = {
    "flag": "true, false",
    "tiny": "-128Y, 127Y",
    "whole": "-9223372036854775808L, 0L",
    "single": "0.1F, 3.4e38F, float('nan'), float('-inf')",
    "number": "1D, -0.0D, 1e-320, 1e21, double('nan'), double('inf'), double('-inf')",
    "exact": "cast(0 as decimal(38, 10)), 1234567890123456789012345678.0123456789",
    "text": TEXTS,
    "folded": "'Ab' collate utf8_lcase",
    "day": "date'0001-01-01', date'1582-10-10', date'9999-12-31'",
    "clock": "time'00:00:00', time'01:02:03.000450'",
    "moment": "timestamp'2030-01-02 03:04:05.678901', timestamp'0001-01-01', timestamp'9999-12-31 23:59:59', timestamp'1900-01-01'",
    "wall": "timestamp_ntz'2030-03-31 02:30:00.5', timestamp_ntz'0001-01-01'",
}
NESTED = {
    "raw": "x'00ff', x''",
    "nothing": "null",
    "list": "array(timestamp'9999-12-31 23:59:59', null), array()",
    "lookup": "map('k', named_struct('at', date'2030-01-02', 'n', double('inf'))), map('k', null)",
    "record": "named_struct('a', 1, 'b', array(time'01:02:03'))",
}
ONLY_IN_PARQUET = {
    "variant": """parse_json('{"a": [1, 2.5, "x"]}'), parse_json('null')""",
    "months": "interval '-1-2' year to month",
    "span": "interval '1 02:03:04.5' day to second",
    "hours": "interval '5' hour",
    "deep": "array(named_struct('v', parse_json('1'), 'm', interval '3' month, 's', interval '3' day), null)",
    "keyed": "map(1, 'one')",
}


def table(spark, columns):
    chosen = [f"get(array({values}), int(id)) {name}" for name, values in columns.items()]
    return spark.range(0, 10, 1, 2).selectExpr("id", *chosen)


def shown(frame):
    """As text, since Python holds neither all of Spark's types nor all of its dates."""
    texts = (f"cast(`{name}` as string)" for name in frame.columns)
    return sorted(frame.selectExpr(*texts).collect(), key=repr)


def save(frame, url, **options):
    frame.write.format("onceward").mode("append").options(**options).save(url)


@pytest.fixture(autouse=True)
def time_type(spark):
    spark.conf.set("spark.sql.timeType.enabled", "true")


@pytest.fixture
def zone(spark, request):
    spark.conf.set("spark.sql.session.timeZone", request.param)
    yield
    spark.conf.set("spark.sql.session.timeZone", "UTC")


@pytest.mark.parametrize(
    ("form", "columns", "zone"),
    [
        ("parquet", PLAIN | NESTED | ONLY_IN_PARQUET, "GMT+08:00"),
        ("json", PLAIN | NESTED, "PST"),
        ("csv", PLAIN, "GMT+08:00"),
    ],
    indirect=["zone"],
)
def test_each_type_reads_back_equal(spark, disk, form, columns, zone):
    frame = table(spark, columns)
    save(frame, disk / "out", format=form)
    reader = spark.read if form == "parquet" else spark.read.schema(frame.schema)
    found = reader.option("header", True).format(form).load(disk / "out")
    assert found.schema.simpleString() == frame.schema.simpleString()
    assert shown(found) == shown(frame)


def test_nested_times_read_back_equal_beyond_one_slice_of_rows(spark, disk):
    day = "if(id % 7 = 0, null, date_add(date'2030-01-01', int(id)))"
    nested = [f"array({day})", f"map('k', {day})", f"named_struct('at', {day})"]
    columns = [f"if(id % 5 = 0, null, {it}) c{at}" for at, it in enumerate(nested)]
    frame = spark.range(0, 9000, 1, 1).selectExpr("id", *columns)
    save(frame, disk / "out", format="json")
    assert shown(spark.read.schema(frame.schema).json(disk / "out")) == shown(frame)


def test_a_user_defined_type_reads_back_equal(spark, disk):
    frame = spark.createDataFrame([(Vectors.dense(1, 2),), (Vectors.sparse(3, {1: 4}),)], ["v"])
    save(frame.coalesce(1), disk / "out")
    assert spark.read.parquet(disk / "out").collect() == frame.collect()


@pytest.mark.parametrize("zone", ["GMT+08:00", "America/Los_Angeles"], indirect=True)
def test_partitions_have_the_names_that_spark_gives_them(spark, disk, tmp_path, zone):
    columns = {name: PLAIN[name] for name in ["flag", "day", "moment", "wall", "exact", "clock"]}
    frame = table(spark, columns | {"single": "0.1F, 1F, float('nan')"})
    save(frame, disk / "out", partitionBy=",".join(frame.columns[1:]))
    frame.write.partitionBy(frame.columns[1:]).parquet(str(tmp_path / "own"))
    own = {
        str(path.parent.relative_to(tmp_path / "own")) for path in tmp_path.glob("own/**/part-*")
    }
    assert {name.removeprefix("out/").rpartition("/")[0] for name in disk.visible()} == own


@pytest.mark.parametrize(
    ("name", "seconds"),
    [("UTC+8", 28800), ("-0330", -12600), ("UT+01:02:03", 3723), ("Z", 0), ("CTT", 28800)],
)
def test_each_spelling_of_a_zone_is_known(name, seconds):
    from onceward.spark._zones import on_the_wall

    assert on_the_wall(0, name) == seconds * 1_000_000


def test_each_compression_and_csv_option_reads_back_equal(spark, disk):
    frame = table(spark, {"text": TEXTS + r", 'two\nlines'", "number": "-1.5D"}).coalesce(1)
    cases = [{"format": "parquet", "compression": each} for each in ("zstd", "gzip", "lz4", "none")]
    cases += [
        {"format": "json", "compression": "zstd"},
        {"format": "csv", "compression": "gzip", "sep": ".", "header": "false"},
        {"format": "csv", "compression": "zstd", "escape": '"', "header": "true"},
    ]
    for at, options in enumerate(cases):
        save(frame, disk / str(at), **options)
        options.pop("compression")
        reader = spark.read.schema(frame.schema).option("multiLine", options["format"] == "csv")
        assert shown(reader.load(disk / str(at), **options)) == shown(frame), options


def test_a_row_of_one_null_is_kept_in_csv(spark, disk):
    frame = spark.range(0, 2, 1, 1).selectExpr("nullif(id, 0) id")
    save(frame, disk / "out", format="csv")
    assert spark.read.csv(disk / "out", frame.schema, header=True).collect() == frame.collect()


@pytest.mark.parametrize(
    ("kind", "options", "words"),
    [
        ("variant", {"format": "json"}, "'c', which has variant"),
        ("array<interval day>", {"format": "json"}, "'c', which has interval day"),
        ("interval year", {"format": "csv"}, "'c', which has interval year"),
        ("map<int, int>", {"format": "json"}, "keys are not strings"),
        ("struct<a: int, A: int>", {}, "two fields have one name"),
        ("interval day", {"partitionBy": "c"}, "'c' is none"),
        ("int", {"compression": "brotli"}, "not 'brotli'"),
    ],
)
def test_what_would_not_read_back_is_refused_by_name(spark, disk, kind, options, words):
    schema = StructType.fromDDL(f"id long, c {kind}")
    with pytest.raises(onceward.InvalidError, match=words):
        OncewardDataSource({"path": disk / "out", **options}).writer(schema, False)
