"""Stores that are written in Python."""

import errno
import hashlib
import uuid

import pytest

import onceward
from onceward.store import AppendStore, Metadata, MultipartStore, StoreError


def tag(data):
    return hashlib.sha256(data).hexdigest()


class InDict:
    location = "dict:/"

    def __init__(self):
        self.objects, self.tokens, self.open = {}, {}, {}

    def check(self, name, expected):
        if expected == "" and name in self.objects:
            raise FileExistsError(name)
        if expected and (name not in self.objects or self.stat(name).version != expected):
            raise StoreError("changed")

    def get(self, name):
        if name not in self.objects:
            raise FileNotFoundError(name)
        return self.objects[name]

    def put(self, name, data):
        self.check(name, "")
        self.objects[name] = bytearray(data)

    def read(self, name, offset, length):
        return self.get(name)[offset : offset + length]

    def stat(self, name):
        return Metadata(
            size=len(self.get(name)), version=tag(self.get(name)), token=self.tokens.get(name, "")
        )

    def list(self, directory, prefix):
        lead = f"{directory}/" if directory else ""
        below = (
            name.removeprefix(lead).partition("/")
            for name in self.objects
            if name.startswith(lead + prefix)
        )
        for own, slash in {parts[:2] for parts in below}:
            yield own, Metadata(kind="directory") if slash else self.stat(lead + own)

    def delete(self, name):
        self.objects.pop(name, None)
        self.tokens.pop(name, None)


class File:
    def __init__(self, data):
        self.append = data.extend

    def sync(self):
        pass

    def close(self):
        pass


class Disk(InDict, AppendStore):
    def create(self, name):
        self.put(name, b"")
        return File(self.objects[name])

    def sync_existing(self, name):
        pass

    def sync_directory(self, directory):
        pass

    def rename(self, source, target, expected):
        self.get(source)
        self.check(target, expected)
        self.objects[target] = self.objects.pop(source)


class Bucket(InDict, MultipartStore):
    part_size = 1000

    def send(self, name, data, token, expected):
        self.check(name, expected)
        self.objects[name], self.tokens[name] = data, token

    def begin(self, name, token):
        upload = str(uuid.uuid4())
        self.open[upload] = name, token, {}
        return upload

    def held(self, upload):
        if upload not in self.open:
            raise FileNotFoundError(upload)
        return self.open[upload][2]

    def send_part(self, name, upload, number, data):
        self.held(upload)[number] = data
        return tag(data)

    def complete(self, name, upload, tags, expected):
        parts = [self.held(upload).get(at + 1, b"") for at in range(len(tags))]
        if list(map(tag, parts)) != tags:
            raise StoreError("changed")
        self.send(name, b"".join(parts), self.open[upload][1], expected)
        del self.open[upload]

    def abort(self, name, upload):
        self.open.pop(upload, None)

    def parts(self, name, upload):
        return {number: tag(data) for number, data in self.held(upload).items()}

    def uploads(self, name):
        return {upload: None for upload, (own, *_) in self.open.items() if own == name}


@pytest.mark.parametrize("kind", [Disk, Bucket])
def test_a_store_passes_the_conformance_suite_and_holds_a_resumed_file(kind):
    client = onceward.Client(store := kind())
    client.conformance()
    file = client.open("a/file")
    file.write(b"a" * 2500)
    with client.recover(file.persist()) as file:
        file.write(b"b" * 2500)
    (receipt,) = (name for name in store.objects if name.endswith(".receipt"))
    assert store.objects == {"a/file": b"a" * 2500 + b"b" * 2500, receipt: b""}


def test_a_wrong_store_fails_the_suite_by_its_rule():
    class Replacing(Disk):
        def rename(self, source, target, expected):
            super().rename(source, target, None)

    with pytest.raises(AssertionError, match="`rename-never-replaces` is broken"):
        onceward.Client(Replacing()).conformance()


@pytest.mark.parametrize(
    ("raised", "expected", "code"),
    [
        (ZeroDivisionError("a bug"), onceward.RefusedError, "store-failed"),
        (OSError(errno.ENOSPC, "full"), onceward.RefusedError, "no-space"),
        (PermissionError("no"), onceward.RefusedError, "denied"),
        (TimeoutError("slow"), onceward.UnavailableError, "outcome-unknown"),
        (StoreError("transient", "later"), onceward.UnavailableError, "transient"),
    ],
)
@pytest.mark.parametrize("method", ["append", "sync"])
def test_an_exception_in_a_store_is_the_cause_and_nothing_is_published(
    monkeypatch, method, raised, expected, code
):
    def fail(*_):
        raise raised

    client = onceward.Client(store := Disk())
    monkeypatch.setattr(
        File,
        "__init__",
        lambda self, data: vars(self).update({"append": data.extend, method: fail}),
    )
    file = client.open("file")
    file.write(b"bytes")
    with pytest.raises(expected) as caught:
        file.close()
    assert (caught.value.code, caught.value.__cause__) == (code, raised)
    assert caught.value.object.startswith("dict:/.onceward/")
    # A wrapper's finalizer may have swallowed that.
    with pytest.raises(onceward.InvalidError, match="closing it failed"):
        file.commit()
    file.discard()
    assert "file" not in store.objects


@pytest.mark.parametrize("answer", [None, "text", Metadata(size=-1), Metadata(version=7)])
def test_nonsense_from_a_store_is_an_error(answer):
    class Wrong(Disk):
        def stat(self, name):
            return answer

    with pytest.raises(onceward.RefusedError) as caught:
        onceward.Client(Wrong()).open("file")
    assert isinstance(caught.value.__cause__, AttributeError | OverflowError | TypeError)


def test_an_interrupt_in_a_store_stays_one_and_a_call_from_inside_does_not_hang():
    class Meddling(Disk):
        def rename(self, source, target, expected):
            with pytest.raises(RuntimeError, match="reentrant"):
                file.persist()
            raise KeyboardInterrupt

    with (
        pytest.raises(KeyboardInterrupt),
        onceward.Client(store := Meddling()).open("file") as file,
    ):
        file.persist()
    assert "file" not in store.objects
