"""Checkpoints, sinks and batches."""

import gzip
import io
import pickle
import zipfile
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

import onceward


def test_a_job_resumes_from_its_checkpoint_and_fences_the_one_before(place):
    store = place.client.checkpoints("state")
    old = store.take_over(retain=2)
    assert old.latest is store.load() is None
    going_on = old.open("out/b", "w")
    going_on.write("kept ")
    with old.open("out/a") as ended:
        ended.write(b"whole")
    with pytest.raises(onceward.InvalidError):
        ended.commit()
    old.save(b"position 1", streams=[going_on.persist()], files=[ended.seal()])
    going_on.write("lost")
    with store.take_over() as job:
        with pytest.raises(onceward.FencedError):
            old.save(b"position 2")
        assert job.latest.state == b"position 1"
        file = job.recover(job.latest.streams[0], "w")
        file.write("and resumed")
        job.save(b"", files=[file.seal()])
        assert job.finish(delete=True) == []
    assert [place.read(name) for name in ("out/a", "out/b")] == [b"whole", b"kept and resumed"]


def test_blobs_and_a_large_state_travel_through_a_savepoint(place, tmp_path):
    store, state = place.client.checkpoints("state"), list(range(50_000))
    job = store.take_over()
    for name in "one", "two":
        with job.begin() as draft:
            pickle.dump(state, draft)
            if not draft.share_blob("one"):
                draft.add_blob("one", io.BytesIO(b"from a file"))
            draft.add_blob(f"own {name}", name.encode())
            saved = draft.save()
    assert [each["blobs"] for each in store.list()] == [2, 2]
    elsewhere = onceward.Client(tmp_path)
    assert store.savepoint(elsewhere.checkpoints("saved")) == saved["id"]
    elsewhere.checkpoints("new").restore(elsewhere.checkpoints("saved"), claim=True)
    loaded = elsewhere.checkpoints("new").load()
    assert (loaded.blobs, loaded.open_blob("one").read(4)) == ({"one": 11, "own two": 3}, b"from")
    assert pickle.load(loaded.open_state()) == pickle.loads(loaded.state) == state


def test_damage_is_found_and_a_rollback_goes_past_it(disk):
    store = disk.client.checkpoints("state")
    job = store.take_over()
    first = job.save(b"first")["id"]
    with job.begin() as draft:
        draft.add_blob("blob", b"bytes")
        draft.save()
    next(Path(disk / "state/blobs").iterdir()).write_bytes(b"BYTES")
    with pytest.raises(onceward.DamagedError):
        store.load().open_blob("blob").read()
    assert disk.client.verify()["stores"][0]["newest_sound"] == first
    store.roll_back(store.plan_rollback())
    assert store.load().state == store.load(first).state == b"first"
    assert (store.delete_all(), store.load()) == ([], None)


def test_a_source_that_raises_spoils_the_draft_and_is_the_cause(disk):
    class Broken:
        def read(self, _):
            raise KeyError("source")

    job = disk.client.checkpoints("state").take_over()
    with job.begin() as draft:
        with pytest.raises(onceward.InvalidError) as caught:
            draft.add_blob("blob", Broken())
        assert isinstance(caught.value.__cause__, KeyError)
        with pytest.raises(onceward.InvalidError):
            draft.save()
    assert job.save(b"the job goes on")["id"] == disk.client.checkpoints("state").load().id


def test_a_sink_ships_each_record_once(place):
    options = {
        "suffix": ".csv",
        "header": b"id\n",
        "compression": "gzip",
        "roll_age": timedelta(hours=1),
    }
    partition = onceward.partition_name("day", "a/b")
    unsaved = pytest.raises(onceward.InvalidError, match="since the last checkpoint is dropped")
    with unsaved, place.client.sink("out", **options) as sink:
        assert (sink.position, sink.wants_checkpoint) == (None, False)
        sink.write(b"1\n", partition)
        sink.checkpoint(b"after 1")
        sink.write(b"lost\n", partition)
    sink = place.client.sink("out", **options)
    assert sink.position == b"after 1"
    sink.write(bytearray(b"2\n"), partition)
    with pytest.raises(KeyError), sink.file(suffix=".bin"):
        raise KeyError
    with sink.file(suffix=".bin") as file:
        file.write(b"whole")
    assert sink.finish(b"after 2")["watermark"] == 3
    packed, whole = place.visible()
    assert packed == f"out/day=a%2Fb/part-{1:020}.csv.gz"
    assert (gzip.decompress(place.read(packed)), place.read(whole)) == (b"id\n1\n2\n", b"whole")
    with pytest.raises(onceward.InvalidError, match="ended"):
        sink.write(b"late")


def test_a_sink_commits_in_two_phases_with_its_state_apart(disk, tmp_path):
    state = (onceward.Client(tmp_path), "state")
    sink = disk.client.sink(state=state)
    sink.write(b"record")
    sink.roll()
    sink.prepare(1, b"position")
    assert disk.visible() == []
    with pytest.raises(onceward.IndeterminateError):
        disk.client.sink(state=state)
    assert disk.client.sink(state=state, restore=1).position == b"position"
    assert [disk.read(name) for name in disk.visible()] == [b"record"]


def test_a_batch_is_published_once_and_can_replace_those_before(place):
    def task(batch, data):
        with pickle.loads(pickle.dumps(batch)).open(suffix=".txt") as file:
            file.write(data)
        return file.seal()

    first, second = (place.client.batch("out", number, writer="w") for number in (0, 1))
    assert first.commit("run", [task(first, b"a")])["recorded"]
    assert not first.commit("later run", [task(first, b"b")])["recorded"]
    assert [place.read(name) for name in place.visible()] == [b"a"]
    with pytest.raises(onceward.FencedError):
        second.commit("run", [task(second, b"c")])
    second.commit("later run", [task(second, b"d")], replace=True)
    assert [place.read(name) for name in place.visible()] == [b"d"]
    assert place.client.last_batch("out", writer="w") == 1
    assert not [name for name in place.names() if "/staged/" in name]


def test_a_whole_file_that_is_given_up_does_not_hold_the_watermark_back(disk):
    with disk.client.sink("out") as sink:
        with sink.file() as file:
            file.discard()
        with pytest.raises(KeyError), sink.file() as file, file:
            raise KeyError
        sink.write(b"record")
        assert sink.finish(b"")["watermark"] == 3
    assert len(disk.visible()) == 1


@pytest.mark.parametrize(
    ("options", "own", "expected"),
    [
        ({"suffix": ".csv"}, {}, ".csv"),
        ({"suffix": ".csv"}, {"suffix": ""}, ""),
        ({"suffix": ".csv"}, {"suffix": ".npz"}, ".npz"),
        ({"suffix": ".csv", "compression": "gzip"}, {}, ".csv"),
        ({"suffix": ".csv.zst", "compression": "zstd"}, {}, ".csv"),
    ],
)
def test_a_whole_file_has_the_suffix_of_its_sink(disk, options, own, expected):
    with disk.client.sink("out", **options) as sink:
        with sink.file(**own) as file:
            file.write(b"whole")
        [published] = sink.finish(b"1")["published"]
    assert published["target"] == f"out/part-{1:020}{expected}"


def test_a_draft_is_a_file_that_other_libraries_write_to(disk):
    def saved(fill):
        with store.take_over() as job, job.begin() as draft:
            fill(draft)
            draft.save()
        assert draft.closed
        return io.BytesIO(store.load().state)

    def zipped(draft):
        with zipfile.ZipFile(draft, "w") as archive:
            archive.writestr("name", "text")

    def as_text(draft):
        text = io.TextIOWrapper(draft, encoding="utf-8")
        text.write("é")
        text.detach()

    store = disk.client.checkpoints("job")
    assert zipfile.ZipFile(saved(zipped)).read("name") == b"text"
    assert np.load(saved(lambda draft: np.savez(draft, a=[1, 2])))["a"].tolist() == [1, 2]
    assert np.load(saved(lambda draft: np.save(draft, [3]))).tolist() == [3]
    assert saved(as_text).read() == "é".encode()
