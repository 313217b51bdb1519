import array
import csv
import errno
import gc
import gzip
import io
import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy
import pandas
import pyarrow
import pyarrow.parquet
import pytest

import onceward


def test_a_clean_exit_publishes_and_nothing_shows_before(place):
    with onceward.open(place / "a/file") as file:
        assert file.write(b"first") == file.tell() == file.persist().length == 5
        assert place.visible() == []
    assert file.closed
    assert (place.names_beside_receipts(), place.read("a/file")) == (["a/file"], b"first")


@pytest.mark.parametrize("raised", [ValueError, KeyboardInterrupt, SystemExit])
@pytest.mark.parametrize("mode", ["w", "wb"])
def test_an_exception_publishes_nothing_and_leaves_nothing(disk, raised, mode):
    with pytest.raises(raised), onceward.open(disk / "file", mode) as file:
        file.write("text" if mode == "w" else b"bytes")
        file.close()
        raise raised
    assert os.listdir(disk.url) == []


def test_an_exception_keeps_what_a_handle_covers(place):
    with pytest.raises(ZeroDivisionError), onceward.open(place / "file", "w") as file:
        file.write("kept, ")
        saved = pickle.dumps(file.persist())
        file.write("lost")
        raise ZeroDivisionError
    with onceward.recover(place / "file", pickle.loads(saved), "w") as file:
        assert file.tell() == 6
        file.write("resumed")
    assert (place.names_beside_receipts(), place.read("file")) == (["file"], b"kept, resumed")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda file: io.TextIOWrapper(file, encoding="ascii"),
        lambda file: gzip.GzipFile(fileobj=file, mode="wb"),
        lambda file: pyarrow.PythonFile(file, "w"),
        io.BufferedWriter,
    ],
)
def test_a_wrapper_that_closes_after_an_error_publishes_nothing(disk, wrap):
    with pytest.raises(KeyError), onceward.open(disk / "file") as file, wrap(file):
        raise KeyError
    assert disk.names() == []


@pytest.mark.parametrize("mode", ["w", "wb"])
@pytest.mark.parametrize("closes", [False, True])
def test_neither_close_nor_a_finalizer_publishes(disk, mode, closes):
    file = onceward.open(disk / "file", mode)
    if closes:
        file.close()
    with pytest.warns(RuntimeWarning, match="never committed"):
        del file
        gc.collect()
    assert disk.visible() == []


def test_a_sealed_file_is_committed_from_its_handle_once(place):
    file = onceward.open(place / "file")
    file.write(b"bytes")
    handle = onceward.Handle.fromhex(file.seal().hex())
    assert (handle.sealed, handle.length, place.visible()) == (True, 5, [])
    assert [onceward.commit(place / "file", bytes(handle)) for _ in range(2)] == [True, False]
    assert place.read("file") == b"bytes"


def test_other_bytes_are_a_conflict_unless_overwriting_is_asked_for(place):
    def write(data, **options):
        with onceward.open(place / "file", **options) as file:
            file.write(data)
            file.persist()

    write(b"old")
    write(b"old")
    with pytest.raises(onceward.ConflictError) as caught:
        write(b"new")
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, OSError)
    assert (error.kind, error.code, error.errno) == ("conflict", "target-differs", errno.EEXIST)
    assert (error.object, place.read("file")) == (place / "file", b"old")
    assert error.remedy in str(error)
    write(b"new", overwrite=True)
    assert place.read("file") == b"new"


def test_a_failed_commit_can_be_repeated(disk):
    file = onceward.open(disk / "file")
    file.write(b"ours")
    Path(disk / "file").write_bytes(b"theirs")
    with pytest.raises(onceward.ConflictError):
        file.commit()
    os.remove(disk / "file")
    assert file.commit()
    assert disk.read("file") == b"ours"


def test_the_standard_library_pandas_and_pyarrow_write_to_it(place):
    rows = [{"id": 1, "name": "é\r\n"}, {"id": 2, "name": 'b,"'}]
    frame = pandas.DataFrame(rows)
    with onceward.open(place / "a.csv", "w", newline="") as file:
        csv.writer(file).writerows(row.values() for row in rows)
    with onceward.open(place / "a.json", "w") as file:
        json.dump(rows, file)
    with onceward.open(place / "a.pickle.gz") as file, gzip.open(file, "wb") as packed:
        pickle.dump(numpy.arange(100_000), packed, protocol=5)
    with onceward.open(place / "arrow.parquet") as file:
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file)
    with onceward.open(place / "pandas.parquet") as file:
        frame.to_parquet(file)
    for mode in "w", "wb":
        with onceward.open(place / f"{mode}.csv", mode) as file:
            frame.to_csv(file, index=False)
        assert pandas.read_csv(io.BytesIO(place.read(f"{mode}.csv"))).equals(frame)
    assert place.read("a.csv").decode() == '1,"é\r\n"\r\n2,"b,"""\r\n'
    assert json.loads(place.read("a.json")) == rows
    assert pickle.loads(gzip.decompress(place.read("a.pickle.gz")))[-1] == 99_999
    for name in "arrow.parquet", "pandas.parquet":
        assert pyarrow.parquet.read_table(io.BytesIO(place.read(name))).to_pylist() == rows


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_resumed_text_has_one_byte_order_mark(disk, encoding):
    file = onceward.open(disk / "file", "w", encoding=encoding)
    file.write("é")
    with onceward.recover(disk / "file", file.persist(), "w", encoding=encoding) as file:
        file.write("ü")
    assert disk.read("file") == "éü".encode(encoding)


def test_it_takes_any_buffer_and_any_path(disk):
    grid = numpy.arange(200_000).reshape(-1, 4)
    buffers = [
        bytearray(b"a"),
        memoryview(b"bcd")[::2],
        array.array("i", [1]),
        grid,
        grid.T,
        b"",
        numpy.float32(1),
        numpy.empty(0),
    ]
    expected = [memoryview(each).tobytes() for each in buffers]
    for path in Path(disk / "é \n%20"), os.fsencode(disk / "b"), Path(disk / "c d").as_uri():
        with onceward.open(path) as file:
            assert [file.write(each) for each in buffers] == list(map(len, expected))
    assert sorted(os.listdir(disk.url)) == ["b", "c d", "é \n%20"]
    assert disk.read("b") == b"".join(expected)


def test_a_relative_path_stays_where_it_was_opened(disk, monkeypatch):
    monkeypatch.chdir(disk.url)
    with onceward.open("file"):
        monkeypatch.chdir("/")
    assert disk.names() == ["file"]


def test_a_handle_from_another_root_is_followed_only_to_its_own_file(place):
    handle = place.client.open("a/file").persist()
    with pytest.raises(onceward.InvalidError, match="another file"):
        onceward.commit(place / "b/file", handle)
    onceward.commit(place / "a/file", handle)
    assert place.names_beside_receipts() == ["a/file"]


def test_writing_after_close_or_text_to_bytes_is_refused(disk):
    file = onceward.open(disk / "file")
    write = file.write
    with pytest.raises(TypeError, match="bytes-like"):
        write("text")
    file.close()
    for call in write, file.write:
        with pytest.raises(ValueError, match="closed"):
            call(b"late")
    assert disk.visible() == []
    file.discard()
    with pytest.raises(onceward.InvalidError):
        file.commit()
    assert disk.names() == []


@pytest.mark.parametrize(
    ("url", "options", "raised"),
    [
        ("file", {"mode": "ab"}, onceward.InvalidError),
        ("file", {"mode": "xb", "overwrite": True}, onceward.InvalidError),
        ("file", {"encoding": "ascii"}, onceward.InvalidError),
        ("file", {"mode": "w", "encoding": "none"}, LookupError),
        ("file", {"mode": "w", "newline": "x"}, ValueError),
        ("file", {"ovrewrite": True}, TypeError),
        ("file", {"storage_options": {"region": "x"}}, onceward.InvalidError),
        ("s3://plain/file", {"storage_options": {"regoin": "x"}}, onceward.InvalidError),
        ("s3://plain/file", {"storage_options": {"key": "x"}}, onceward.InvalidError),
        (Path("s3://plain/file"), {}, onceward.InvalidError),
        ("https://host/file", {}, onceward.InvalidError),
        (b"\xff", {}, onceward.InvalidError),
        ("a\0b", {}, onceward.InvalidError),
        ("", {}, onceward.InvalidError),
        ("directory/", {}, onceward.ConflictError),
        (7, {}, TypeError),
    ],
)
def test_a_bad_argument_is_refused_before_anything_is_written(
    disk, monkeypatch, url, options, raised
):
    monkeypatch.chdir(disk.url)
    with pytest.raises(raised):
        onceward.open(url, **options)
    assert os.listdir() == []


def test_storage_options_reach_the_bucket(s3, monkeypatch):
    names = {"key": "ACCESS_KEY_ID", "secret": "SECRET_ACCESS_KEY", "endpoint_url": "ENDPOINT_URL"}
    options = {key: os.environ[f"AWS_{name}"] for key, name in names.items()}
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(onceward.RefusedError) as caught:
        onceward.open(s3 / "file")
    assert caught.value.errno == errno.EACCES
    with onceward.open(s3 / "file", storage_options=options | {"retry_for": float("inf")}):
        pass
    assert s3.names() == ["file"]


def test_a_damaged_handle_or_damaged_bytes_raise_with_their_fields(disk):
    file = onceward.open(disk / "file")
    file.write(b"bytes")
    handle = file.persist()
    flipped = handle[:20] + bytes([handle[20] ^ 1]) + handle[21:]
    for bad, code in (
        (handle[:-1], "handle-cut"),
        (flipped, "handle-corrupt"),
        (b"x", "handle-foreign"),
    ):
        with pytest.raises(onceward.InvalidError) as caught:
            onceward.recover(disk / "file", bad)
        assert caught.value.code == code
    Path(disk / disk.names()[0]).write_bytes(b"by")
    with pytest.raises(onceward.DamagedError) as caught:
        onceward.commit(disk / "file", handle)
    assert (caught.value.code, caught.value.expected, caught.value.found) == ("wrong-length", 5, 2)
    assert onceward.verify(disk.url, handle=handle)["findings"][0]["code"] == "wrong-length"
    assert disk.visible() == []


def test_gc_takes_an_unfinished_file_only_by_age(place):
    file = onceward.open(place / "file")
    file.write(b"bytes")
    file.persist()
    assert onceward.status(place.url)["streams"][0]["staged_bytes"] == 5
    assert onceward.gc(place.url, older_than=3600)["dead_bytes"] == 0
    assert onceward.gc(place.url, older_than=0, dry_run=True)["freed_bytes"] == 0
    assert onceward.gc(place.url, older_than=0)["freed_bytes"] == 5
    assert place.names() == []


def test_flinks_snapshots_are_verified_and_guard_the_plugins_files(tmp_path):
    sample = Path(__file__).parents[3] / "tests/snapshots/flink-2.3-plugin"
    shutil.copytree(sample, tmp_path / "copy")
    (tmp_path / "copy/out").rename(tmp_path / "moved")
    client = onceward.Client(str(tmp_path))
    maps = {"/data/flink-2.3-plugin/out": "moved"}

    def outlook(**options):
        return client.verify("copy/savepoints", **options)["jobs"][0]["snapshots"][0]["outlook"]

    def dead_bytes(*snapshots):
        return client.gc("moved", older_than=0, snapshots=snapshots, maps=maps)["dead_bytes"]

    assert (outlook(), outlook(maps=maps)) == ("unproven", "restores")
    assert dead_bytes() == dead_bytes("copy") == 0
    assert dead_bytes("copy/checkpoints") > 0
    assert outlook(maps=maps) == "fails"


def test_the_command_is_there(disk):
    command = [sys.executable, "-m", "onceward", "write", disk / "file"]
    assert subprocess.run(command, input=b"one").returncode == 0
    assert subprocess.run(command, input=b"other", capture_output=True).returncode == 6
    assert disk.read("file") == b"one"


def test_a_commit_can_be_repeated_after_it_has_succeeded(disk):
    file = onceward.open(disk / "file")
    assert [file.commit(), file.commit()] == [True, False]


def test_a_group_is_tried_whole_and_its_first_failure_raised(disk):
    handles = [disk.client.open(name).seal() for name in "abc"]
    Path(disk / "b").write_bytes(b"theirs")
    with pytest.raises(onceward.ConflictError):
        disk.client.commit_all(handles)
    os.remove(disk / "b")
    assert disk.client.commit_all(iter(handles)) == [False, True, False]
