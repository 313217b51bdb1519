import gzip
import json
import sys
from pathlib import Path

import duckdb
import pyarrow
import pytest
from pyspark.sql.types import StructType

import onceward
from onceward.spark import OncewardDataSource, _Staged, _task
from onceward.spark._settings import Settings

sys.path.append(str(Path(__file__).parents[1]))
from test_manual import RELEASED, run_page


def save(frame, url, mode="append", **options):
    frame.write.format("onceward").mode(mode).options(**options).save(url)


def ids(place, tmp_path):
    files = f"{place.download(tmp_path / 'copy')}/out/*.parquet"
    return sorted(row for (row,) in duckdb.sql(f"select id from '{files}'").fetchall())


@pytest.mark.parametrize("page", ["docs/spark.md", f"{RELEASED}/spark.md"])
def test_the_manual_runs(spark, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(page, {"directory": str(tmp_path)})


@pytest.mark.parametrize(
    ("form", "compression"), [("parquet", "zstd"), ("json", "gzip"), ("csv", "none")]
)
def test_spark_reads_back_what_it_wrote(spark, disk, form, compression):
    columns = [
        "id",
        "concat('é,\"\\n', id) text",
        "if(id = 1, null, id / 4) number",
        "cast('12345678901234567890.123' as decimal(30, 3)) exact",
        "timestamp'2030-01-02 03:04:05.678901' moment",
        "date'2030-01-02' day",
        "array('a/b', '../x', 'é %', null)[id] odd",
        "id > 1 flag",
    ]
    if form != "csv":
        columns += [
            "named_struct('list', array(id), 'map', map('k', double('inf'))) nested",
            "x'00ff' raw",
        ]
    frame = spark.range(0, 4, 1, 2).selectExpr(*columns)
    save(frame, disk / "out", format=form, compression=compression, partitionBy="odd, FLAG")
    reader = spark.read.schema(frame.schema).options(header=True, multiLine=form == "csv")
    found = reader.format(form).load(disk / "out").select(frame.columns)
    assert sorted(found.collect()) == frame.collect()
    if form == "json":
        assert json.loads(gzip.decompress(disk.read(disk.visible()[0])))["day"] == "2030-01-02"


def test_save_modes(spark, place, tmp_path):
    save(spark.range(0, 2, 1, 1), place / "out", ifExists="error")
    save(spark.range(2, 3, 1, 1), place / "out", ifExists="ignore")
    with pytest.raises(Exception, match="has been written to"):
        save(spark.range(1), place / "out", ifExists="error")
    save(spark.range(3, 4, 1, 1), place / "out")
    assert ids(place, tmp_path / "appended") == [0, 1, 3]
    save(spark.range(7, 9), place / "out", "overwrite")
    assert ids(place, tmp_path / "overwritten") == [7, 8]


def test_a_dynamic_overwrite_replaces_only_the_partitions_that_it_writes(spark, disk):
    def write(start, end, **options):
        frame = spark.range(start, end, 1, 1).selectExpr("id", "id % 2 key")
        save(frame, disk / "out", "overwrite", partitionBy="key", **options)
        return sorted(row.id for row in spark.read.parquet(disk / "out").collect())

    assert write(0, 4) == [0, 1, 2, 3]
    assert write(5, 6, partitionOverwriteMode="dynamic") == [0, 2, 5]
    spark.conf.set("spark.sql.sources.partitionOverwriteMode", "DYNAMIC")
    try:
        assert write(6, 7) == [5, 6]
        assert write(0, 0) == [5, 6]
        assert write(8, 9, partitionOverwriteMode="static") == [8]
    finally:
        spark.conf.unset("spark.sql.sources.partitionOverwriteMode")


def test_a_failed_job_publishes_nothing_and_the_next_collects_its_files(spark, disk, tmp_path):
    with pytest.raises(Exception, match="a bad row"):
        save(
            spark.range(0, 6, 1, 6).selectExpr("if(id = 5, raise_error('a bad row'), id) id"),
            disk / "out",
            batchId="0",
        )
    assert disk.visible() == []
    assert any("/staged/" in name for name in disk.names())
    for _ in range(2):
        save(spark.range(2), disk / "out", batchId="0")
    assert ids(disk, tmp_path) == [0, 1]
    assert not any("/staged/" in name for name in disk.names())


def test_a_fresh_checkpoint_starts_again_and_complete_mode_replaces(spark, disk, tmp_path):
    def run(checkpoint, name, change=lambda rows: rows, mode="append"):
        rows = spark.readStream.option("maxFilesPerTrigger", 1).text(str(tmp_path / "source"))
        writer = (
            change(rows.selectExpr("bigint(value) id"))
            .writeStream.format("onceward")
            .outputMode(mode)
        )
        writer = writer.option("checkpointLocation", str(tmp_path / checkpoint)).queryName(
            checkpoint
        )
        writer.trigger(availableNow=True).start(disk / name).awaitTermination()

    (tmp_path / "source").mkdir()
    for row in "12":
        (tmp_path / "source" / row).write_text(row)
    run("first", "out")
    run("fresh", "out")
    assert ids(disk, tmp_path) == [1, 1, 2, 2]
    run("total", "total", lambda rows: rows.groupBy().sum(), "complete")
    assert duckdb.sql(f"from '{disk.url}/total/*.parquet'").fetchall() == [(3,)]


SCHEMA = StructType().add("id", "long").add("key", "long")


def job_writer(place, **options):
    return OncewardDataSource({"path": place / "out", **options}).writer(SCHEMA, False)


def test_of_two_jobs_that_overlap_one_fails_unless_they_have_names(disk):
    first, second, named = job_writer(disk), job_writer(disk), job_writer(disk, name="other")
    first.commit([])
    named.commit([])
    with pytest.raises(onceward.UnavailableError, match="another job"):
        second.commit([])


def stage_rows(writer, values):
    batch = writer.settings.batch(writer.settings.name, writer.number)
    rows = pyarrow.record_batch({"id": range(len(values)), "key": values})
    return [_Staged("", writer.run, _task.stage(writer.settings, batch, 0, iter([rows])))]


@pytest.mark.parametrize("options", [{"ifExists": "ignore"}, {"ifExists": "error", "batchId": "3"}])
def test_a_rerun_publishes_what_a_failed_job_left_on_record(disk, options):
    writer = job_writer(disk, partitionBy="key", **options)
    staged = stage_rows(writer, [float("inf"), float("nan")])
    obstacle = Path(disk / "out/key=NaN")
    obstacle.write_text("")
    with pytest.raises(onceward.Error):
        writer.commit(staged)
    obstacle.unlink()
    job_writer(disk, partitionBy="key", **options).commit([])
    assert [name.split("/")[1] for name in disk.visible()] == ["key=Infinity", "key=NaN"]


def fail_half_way(place, **options):
    """A job whose second file meets a stranger's, which is then moved away."""
    writer = job_writer(place, partitionBy="key", **options)
    staged = stage_rows(writer, [1, 2])
    blocked = staged[0].files[1].target
    with writer.settings.client.open(blocked) as file:
        file.write(b"in the way")
    with pytest.raises(onceward.ConflictError):
        writer.commit(staged)
    first, second = place.visible()
    place.rclone("deletefile", name=second)
    return first


def test_a_job_that_failed_in_its_commit_and_is_run_again_leaves_its_rows_once(place):
    half = fail_half_way(place)
    again = job_writer(place, partitionBy="key")
    again.commit(stage_rows(again, [1, 2]))
    assert [name.split("/")[1] for name in place.visible()] == ["key=1", "key=2"]
    assert half not in place.visible()
    assert not any("/staged/" in name for name in place.names())


def test_a_rerun_stops_if_a_consumer_has_some_of_the_failed_job(disk):
    disk.rclone("deletefile", name=fail_half_way(disk))
    again = job_writer(disk, partitionBy="key")
    with pytest.raises(onceward.IndeterminateError, match="ifExists=ignore"):
        again.commit(stage_rows(again, [1, 2]))
    job_writer(disk, partitionBy="key", ifExists="ignore").commit([])
    assert [name.split("/")[1] for name in disk.visible()] == ["key=2"]


def test_a_numbered_job_is_dropped_only_as_a_repeat_of_the_last(disk):
    for options in [{}, {"batchId": "0"}, {"batchId": "7"}, {"batchId": "7"}]:
        writer = job_writer(disk, **options)
        writer.commit(stage_rows(writer, [1]))
    assert len(disk.visible()) == 3
    with pytest.raises(onceward.InvalidError, match="batch 7 is on record"):
        job_writer(disk, batchId="6")


@pytest.mark.parametrize(
    "options",
    [
        {"format": "orc"},
        {"format": "csv", "compression": "snappy"},
        {"partitionBy": "missing"},
        {"partitionBy": "id,key"},
        {"partitonBy": "id"},
        {"batchId": "-1"},
        {"sep": "||"},
        {"name": "a/b"},
        {"s3.concurrency": "many"},
    ],
)
def test_a_bad_option_is_refused_on_the_driver(disk, options):
    with pytest.raises(onceward.InvalidError):
        job_writer(disk, **options)


def test_a_task_with_many_partitions_keeps_few_files_open(disk, monkeypatch):
    monkeypatch.setattr(_task, "_MOST_WAITING", 20_000)
    settings = Settings.parse(
        {"path": disk / "out", "partitionBy": "key"}, SCHEMA, False, is_streaming=False
    )
    most_open = 0

    def batches():
        nonlocal most_open
        for start in range(0, 1000, 200):
            rows = range(start, start + 200)
            yield pyarrow.record_batch({"id": rows, "key": [row % 50 for row in rows]})
            most_open = max(
                most_open,
                sum(
                    each.resolve().suffix == ".segment" for each in Path("/proc/self/fd").iterdir()
                ),
            )

    assert settings.commit("", 0, "run", _task.stage(settings, settings.batch("", 0), 0, batches()))
    found = duckdb.sql(
        f"select count(*), count(distinct id), bool_and(key = id % 50) from '{disk.url}/out/*/*.parquet'"
    )
    assert (found.fetchall(), most_open) == ([(1000, 1000, True)], 16)
