"""What must hold with no option: no repeat, no silent loss, and no leak."""

from pathlib import Path

import pytest

import onceward


def test_a_file_that_was_taken_is_known_as_published(place):
    file = place.client.open("out/file")
    file.write(b"rows")
    handle = file.seal()
    assert place.client.commit(handle)
    place.rclone("deletefile", name="out/file")
    assert not place.client.commit(handle)
    assert place.visible() == []


def test_only_a_clean_exit_that_drops_records_raises(disk):
    with pytest.raises(onceward.InvalidError) as raised, disk.client.sink("out") as sink:
        sink.write(b"dropped\n")
    assert raised.value.code == "unsaved"
    with pytest.raises(onceward.InvalidError), disk.client.sink("out") as sink, sink.file() as file:
        file.write(b"dropped\n")
    with pytest.raises(KeyError), disk.client.sink("out") as sink:
        sink.write(b"dropped\n")
        raise KeyError
    with disk.client.sink("out") as sink:
        sink.write(b"given up\n")
        sink.close()
    with disk.client.sink("out") as sink:
        sink.write(b"kept\n")
        sink.checkpoint(b"1")
    with disk.client.sink("out") as sink:
        sink.finish(b"1")
    assert [disk.read(name) for name in disk.visible()] == [b"kept\n"]


def test_a_clean_exit_from_a_draft_that_was_never_saved_raises(disk):
    job = disk.client.checkpoints("state").take_over()
    with pytest.raises(onceward.InvalidError, match="never saved"), job.begin() as draft:
        draft.write(b"state")
    with job.begin() as draft:
        draft.close()


def test_a_mode_covers_what_is_staged_saved_and_published(disk):
    def modes():
        files = [path for path in Path(disk.url).rglob("*") if path.is_file()]
        return {path.stat().st_mode & 0o777 for path in files}

    sink = onceward.Client(disk.url, mode=0o600).sink("out")
    sink.write(b"secret\n")
    sink.checkpoint(b"1")
    assert modes() == {0o600}
    sink.finish(b"2")
    assert modes() == {0o600}
    with pytest.raises(onceward.InvalidError, match="0o640"):
        onceward.Client(disk.url, mode=640)


def test_gc_gives_up_the_one_stream_that_it_is_asked_to(place):
    handles = []
    for name in "ab":
        file = place.client.open(name)
        file.write(b"bytes")
        handles.append(file.persist())
    doomed, kept = handles
    assert place.client.gc(older_than=0, lineage=doomed.lineage)["freed_bytes"] == 5
    assert place.client.commit(kept)
