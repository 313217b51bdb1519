"""The client: all that onceward does, on one store."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, Unpack, overload

from . import _files
from ._batches import Batch
from ._checkpoints import CheckpointStore
from ._files import BinaryFile, BinaryMode, OpenOptions, TextFile, TextMode
from ._handle import Handle
from ._root import (
    Connection,
    Location,
    Report,
    Root,
    Seconds,
    StorageOptions,
    check_name,
    report,
    to_json,
)
from ._sink import Sink
from .store import Store


class Client:
    """Works below one root: a directory, `s3://bucket/prefix`, or a store written in Python.

    Names, and the targets in handles, are relative to that root. A client can be shared by threads,
    inherited by a fork, and pickled. On a disk, `mode` gives the permissions of new files, before the
    umask. It covers sinks and checkpoints.
    """

    def __init__(
        self,
        root: Location | Store,
        storage_options: StorageOptions | None = None,
        *,
        mode: int | None = None,
    ) -> None:
        parsed = (
            Root(root) if isinstance(root, Store) else Root.locate(root, storage_options, "root")[0]
        )
        self._connect = Connection(parsed if mode is None else parsed.with_mode(mode))

    @classmethod
    def _at(cls, root: Root) -> Client:
        client = cls.__new__(cls)
        client._connect = Connection(root)
        return client

    def __repr__(self) -> str:
        return f"<onceward.Client {self._connect().location_of('')!r}>"

    @overload
    def open(
        self, name: Location, mode: BinaryMode = "wb", **options: Unpack[OpenOptions]
    ) -> BinaryFile: ...
    @overload
    def open(self, name: Location, mode: TextMode, **options: Unpack[OpenOptions]) -> TextFile: ...
    def open(
        self, name: Location, mode: str = "wb", **options: Unpack[OpenOptions]
    ) -> BinaryFile | TextFile:
        """Starts a new file. A clean exit from `with`, or `commit()`, publishes it."""
        native, target = self._connect(), check_name(name)
        return _files.start(
            lambda each: native.open(target, each), native.location_of(target), mode, options
        )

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
        """Checks the bytes that a handle covers, and goes on after them. It can be repeated."""
        native, saved = self._connect(), Handle(handle)
        name = native.location_of(saved.target)
        return _files.start(
            lambda each: native.recover(saved, each), name, mode, options, is_kept=True
        )

    def commit(self, handle: bytes) -> bool:
        """Publishes the bytes that a handle covers. False if they were there. It can be repeated."""
        return self._connect().commit(Handle(handle))

    def commit_all(self, handles: Iterable[bytes]) -> list[bool]:
        """As `commit` for each, with shared syncs. It tries all, and raises the first failure."""
        return self._connect().commit_all([Handle(handle) for handle in handles])

    def discard(self, handle: bytes) -> None:
        """Deletes all that a handle's stream has staged. A published file stays."""
        self._connect().discard(Handle(handle))

    def checkpoints(self, directory: Location) -> CheckpointStore:
        """The checkpoint store in a directory, which need not exist yet."""
        return CheckpointStore(self._connect, check_name(directory))

    def sink(
        self,
        directory: Location = "",
        *,
        name: str = "",
        suffix: str = "",
        header: bytes = b"",
        compression: Literal["gzip", "zstd"] | None = None,
        roll_size: int | None = None,
        roll_age: Seconds | None = None,
        roll_idle: Seconds | None = None,
        max_open: int | None = None,
        state: tuple[Client, str] | None = None,
        assume_published: bool = False,
        restore: int | None = None,
    ) -> Sink:
        """Takes a directory's sink over. Go on from its `position`.

        Files roll at 128 MiB, at 15 minutes and after 60 idle seconds. `state` keeps the sink's state
        in a directory of another client. docs/sink.md has all the settings.
        """
        options = {
            "name": name,
            "suffix": suffix,
            "compression": compression,
            "roll_size": roll_size,
            "roll_age": roll_age,
            "roll_idle": roll_idle,
            "max_open": max_open,
            "assume_published": assume_published,
            "restore": restore,
        }
        apart = None if state is None else (state[0]._connect(), state[1])
        opened = self._connect().sink(check_name(directory), to_json(options), header, apart)
        # A whole file is not compressed.
        ending = {None: "", "gzip": ".gz", "zstd": ".zst"}[compression]
        return Sink(*opened, suffix.removesuffix(ending))

    def batch(self, directory: Location, number: int, *, writer: str = "") -> Batch:
        """One batch of files in a directory. Each `writer` has its own numbers, which rise."""
        return Batch(self._connect, check_name(directory), writer, number)

    def last_batch(self, directory: Location, *, writer: str = "") -> int | None:
        """The number of a writer's last recorded batch."""
        return self._connect().last_batch(check_name(directory), writer)

    def status(self, name: Location = "", *, staging: str | None = None) -> Report:
        """What is durable, pending and published at a target, or below a directory."""
        return self._report("status", name, staging=staging)

    def verify(
        self,
        name: Location = "",
        *,
        handle: bytes | None = None,
        details: bool = False,
        staging: str | None = None,
        maps: Mapping[str, str] | None = None,
        state: str | None = None,
    ) -> Report:
        """Checks all that is stored there, and the bytes of `handle`. All is well with no `findings`.

        That includes Flink's and SeaTunnel's checkpoints. `maps` says where the directories that
        Flink's name are now: at an absolute path, a URL, or a name in the store. `state` says in
        the same way where the sinks there keep their state, if that is apart.
        """
        pairs = list((maps or {}).items())
        return self._report(
            "verify", name, handle, staging=staging, details=details, maps=pairs, state=state
        )

    def gc(
        self,
        name: Location = "",
        *,
        dry_run: bool = False,
        older_than: Seconds | None = None,
        staging: str | None = None,
        lineage: str | None = None,
        snapshots: Sequence[str] = (),
        maps: Mapping[str, str] | None = None,
    ) -> Report:
        """Deletes what is provably ours and dead, and unfinished files not written for `older_than`.

        With a `lineage`, as `status` gives it, it looks only at that unfinished file. The files
        of the plugin for Flink go only if `snapshots` has all its job's checkpoints and savepoints.
        """
        return self._report(
            "gc",
            name,
            staging=staging,
            dry_run=dry_run,
            older_than=older_than,
            lineage=lineage,
            snapshots=snapshots,
            maps=list((maps or {}).items()),
        )

    def doctor(self, directory: Location = "") -> Report:
        """Tries what the guarantees need of the store."""
        return self._report("doctor", directory)

    def conformance(self, directory: Location = "") -> None:
        """Tries every rule that a store must keep. `AssertionError` names those that are broken."""
        checks = self._report("conformance", directory)["checks"]
        line = "`{name}` is broken: {detail}. The rule: {remedy}"
        if broken := [line.format_map(check) for check in checks if check["grade"] == "failed"]:
            raise AssertionError("\n".join(broken))

    def _report(
        self, kind: str, name: Location, handle: bytes | None = None, **options: object
    ) -> Report:
        saved = None if handle is None else Handle(handle)
        return report(self._connect().report(kind, check_name(name), to_json(options), saved))
