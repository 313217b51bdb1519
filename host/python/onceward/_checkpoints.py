"""Checkpoints: a job's state, stream handles and files to publish, saved whole or not at all."""

from __future__ import annotations

import io
import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

from . import _files, _native
from ._files import BinaryFile, BinaryMode, OpenOptions, TextFile, TextMode
from ._handle import Handle
from ._root import Connection, Location, Report, check_name, findings, report

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, SupportsRead, WriteableBuffer


class _BlobReader(io.RawIOBase):
    def __init__(self, native: _native.Reader) -> None:
        self._native = native

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer, /) -> int:
        view = memoryview(buffer).cast("B")
        data = self._native.read(len(view))
        view[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._native.read(2**64 - 1)


class Checkpoint:
    """A loaded checkpoint. Damage to a state or blob is an error no later than its last byte."""

    def __init__(self, connect: Connection, fields: dict[str, Any]) -> None:
        self._connect, self._fields = connect, fields
        #: `<epoch>-<sequence>`.
        self.id: str = fields["id"]
        #: The size of each blob, by its name.
        self.blobs: dict[str, int] = {name: blob["size"] for name, blob in fields["blobs"].items()}
        #: The streams that go on after it.
        self.streams = [Handle.fromhex(handle) for handle in fields["streams"]]
        #: The files that it publishes.
        self.files = [Handle.fromhex(handle) for handle in fields["files"]]

    @property
    def state(self) -> bytes:
        """The whole state."""
        return self.open_state().read()

    def open_state(self) -> io.BufferedIOBase:
        """The state as a file, for one that is large."""
        state = self._fields["state"]
        return (
            self._open(state["blob"])
            if "blob" in state
            else io.BytesIO(bytes.fromhex(state["inline"]))
        )

    def open_blob(self, name: str) -> io.BufferedIOBase:
        """One of its blobs, as a file."""
        return self._open(self._fields["blobs"][name])

    def _open(self, blob: dict[str, Any]) -> io.BufferedIOBase:
        native = self._connect().open_blob(blob["object"], blob["size"], blob["crc32"])
        return io.BufferedReader(_BlobReader(native), 1 << 18)

    def __repr__(self) -> str:
        return f"<onceward.Checkpoint {self.id}>"


class Draft(io.BufferedIOBase):
    """A checkpoint being put together. It does not exist until `save()`.

    It is a binary file that takes the state, and cannot seek. A clean exit from `with` that has not
    tried to save it raises. `close()` gives it up.
    """

    def __init__(self, native: _native.Draft) -> None:
        self._native = native
        self._has_ended = False
        self._position = 0

    @property
    def closed(self) -> bool:
        """Whether it has been saved or given up."""
        return self._has_ended

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        """How many bytes the state has."""
        return self._position

    def write(self, data: ReadableBuffer, /) -> int:
        """Adds bytes to the state, so `pickle.dump(state, draft)` works."""
        size = self._native.write(data)
        self._position += size
        return size

    def add_blob(self, name: str, source: ReadableBuffer | SupportsRead[bytes]) -> None:
        """Writes a new blob, from bytes or a binary file. Later checkpoints can share it."""
        self._native.add_blob(name, source)

    def share_blob(self, name: str) -> bool:
        """Includes a retained checkpoint's blob without writing it again; False if none has it."""
        return self._native.share_blob(name)

    def add_stream(self, handle: bytes) -> None:
        """Includes a stream that goes on after this checkpoint."""
        self._native.add_handle(Handle(handle), False)

    def add_file(self, handle: bytes) -> None:
        """Includes a file to publish once this checkpoint is acknowledged."""
        self._native.add_handle(Handle(handle), True)

    def save(self) -> Report:
        """Acknowledges the checkpoint, publishes its files and cleans up."""
        self._has_ended = True
        return report(self._native.save())

    def close(self) -> None:
        """Gives the checkpoint up, unless it has been saved."""
        self._has_ended = True
        self._native.close()

    def __del__(self) -> None:
        """The native draft gives itself up, and knows whether this is a forked child."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        is_dropped = kind is None and not self._has_ended
        self.close()
        if is_dropped:
            raise _native.error("unsaved", "", "the draft was never saved")


class Job:
    """The one writer of a checkpoint store. Once another takes over, every call is `FencedError`.

    Its files are published by the checkpoint that lists them, and never by `with`.
    """

    def __init__(self, connect: Connection, native: _native.Job, latest: Checkpoint | None) -> None:
        self._connect, self._native = connect, native
        #: The checkpoint that the job goes on from; None in a new store.
        self.latest = latest

    @overload
    def open(
        self, name: Location, mode: BinaryMode = "wb", **options: Unpack[OpenOptions]
    ) -> BinaryFile: ...
    @overload
    def open(self, name: Location, mode: TextMode, **options: Unpack[OpenOptions]) -> TextFile: ...
    def open(
        self, name: Location, mode: str = "wb", **options: Unpack[OpenOptions]
    ) -> BinaryFile | TextFile:
        """Starts a file that is staged in the store. Its name is from the client's root.

        Cleanup spares it while the object lives, and after that if the next checkpoint has it.
        """
        target = check_name(name)
        shown = self._connect().location_of(target)
        return _files.start(lambda each: self._native.open(target, each), shown, mode, options)

    @overload
    def recover(
        self, handle: bytes, mode: BinaryMode = "wb", **options: Unpack[OpenOptions]
    ) -> BinaryFile: ...
    @overload
    def recover(
        self, handle: bytes, mode: TextMode, **options: Unpack[OpenOptions]
    ) -> TextFile: ...
    def recover(
        self, handle: bytes, mode: str = "wb", **options: Unpack[OpenOptions]
    ) -> BinaryFile | TextFile:
        """Goes on with one of a checkpoint's streams, on the same terms."""
        saved = Handle(handle)
        shown = self._connect().location_of(saved.target)
        return _files.start(
            lambda each: self._native.recover(saved, each),
            shown,
            mode,
            options,
            is_kept=True,
        )

    def begin(self) -> Draft:
        """Starts a checkpoint. Only one is under way at a time."""
        return Draft(self._native.begin())

    def save(
        self, state: ReadableBuffer, *, streams: Iterable[bytes] = (), files: Iterable[bytes] = ()
    ) -> Report:
        """Saves a checkpoint that has no blobs, in one call."""
        with self.begin() as draft:
            draft.write(state)
            for handle in streams:
                draft.add_stream(handle)
            for handle in files:
                draft.add_file(handle)
            return draft.save()

    def delete(self, checkpoint: str) -> list[Report]:
        """Stops retaining one checkpoint. Returns what could not be deleted."""
        return findings(self._native.delete(checkpoint))

    def finish(self, *, delete: bool = False) -> list[Report]:
        """Publishes what is pending and ends the job. With `delete`, all its checkpoints go.

        Seal and save the last files first: this publishes no unfinished stream.
        """
        return findings(self._native.finish(delete))

    def close(self) -> None:
        """Lets go of the job, which is as harmless as a crash."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class CheckpointStore:
    """A checkpoint store or a savepoint. Reading it takes no ownership, and writes nothing."""

    def __init__(self, connect: Connection, directory: str) -> None:
        self._connect, self._directory = connect, directory

    def take_over(self, *, retain: int | None = None, assume_published: bool = False) -> Job:
        """Fences the store's writer, and publishes what it left pending."""
        native, latest = self._connect().take_over(self._directory, retain, assume_published)
        return Job(self._connect, native, self._parse(latest))

    def load(self, checkpoint: str | None = None) -> Checkpoint | None:
        """A retained checkpoint, or the latest; None only if the store has none."""
        return self._parse(self._connect().load(self._directory, checkpoint))

    def delete(self, checkpoint: str) -> list[Report]:
        """Takes the store over and deletes one checkpoint. Returns what could not be deleted."""
        return findings(self._connect().delete(self._directory, str(checkpoint)))

    def delete_all(self) -> list[Report]:
        """Takes the store over, publishes what is pending, and deletes all checkpoints."""
        return findings(self._connect().delete(self._directory, None))

    def plan_rollback(self, to: str | None = None) -> Report:
        """What a rollback to `to`, or to the newest sound checkpoint before the latest, would repeat."""
        return report(self._connect().plan_rollback(self._directory, to))

    def roll_back(self, plan: Report) -> list[Report]:
        """Takes the store over and carries out a plan."""
        return findings(self._connect().roll_back(self._directory, json.dumps(plan)))

    def savepoint(self, to: CheckpointStore, checkpoint: str | None = None) -> str:
        """Copies a checkpoint, or the latest, into a new savepoint, and says which it was."""
        return self._connect().savepoint(self._directory, checkpoint, to._connect(), to._directory)

    def restore(
        self, snapshot: CheckpointStore, checkpoint: str | None = None, *, claim: bool = False
    ) -> Report:
        """Takes this store over, and saves a copy of a snapshot in it. `claim` then deletes that."""
        source = snapshot._connect()
        return report(
            source.restore(snapshot._directory, checkpoint, self._connect(), self._directory, claim)
        )

    def list(self) -> list[Report]:
        """The retained checkpoints, oldest first."""
        stores = report(self._connect().report("status", self._directory, "{}", None))["stores"]
        ours = (store for store in stores if store["directory"] == self._directory)
        return [checkpoint for store in ours for checkpoint in store["checkpoints"]]

    def _parse(self, text: str) -> Checkpoint | None:
        fields = json.loads(text)
        return None if fields is None else Checkpoint(self._connect, fields)
