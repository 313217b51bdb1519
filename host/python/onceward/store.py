"""Stores written in Python. A store moves bytes and decides nothing.

Subclass `AppendStore` or `MultipartStore`, pass it to `onceward.Client`, and run its
`conformance()`. Names are relative to the root, with `/` between their parts; the root is "".
Report a failure with the usual `OSError`, or with a `StoreError`.
"""

from __future__ import annotations

import errno
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

__all__ = [
    "AppendFile",
    "AppendStore",
    "Fault",
    "Metadata",
    "MultipartStore",
    "Store",
    "StoreError",
]

Fault = Literal[
    "not-found",
    "exists",
    "changed",
    "no-space",
    "denied",
    "read-only",
    "transient",
    "outcome-unknown",
    "invalid",
    "unsupported",
    "failed",
]


class StoreError(Exception):
    """A failure that no built-in exception stands for. Its message reaches users.

    "transient" promises that nothing happened. A write that may have, or still may, is
    "outcome-unknown".
    """

    def __init__(self, fault: Fault, message: str = "") -> None:
        super().__init__(fault, message)
        self.fault = fault

    def __str__(self) -> str:
        return str(self.args[1] or self.fault)


_BY_CLASS: dict[type[BaseException], Fault] = {
    FileNotFoundError: "not-found",
    FileExistsError: "exists",
    PermissionError: "denied",
    NotImplementedError: "unsupported",
    TimeoutError: "outcome-unknown",
    ConnectionError: "outcome-unknown",
    KeyboardInterrupt: "outcome-unknown",
}
_BY_NUMBER: dict[int | None, Fault] = {
    errno.ENOSPC: "no-space",
    errno.EDQUOT: "no-space",
    errno.EROFS: "read-only",
}


def _fault_of(error: BaseException) -> Fault:
    if isinstance(error, StoreError):
        return error.fault
    for kind, fault in _BY_CLASS.items():
        if isinstance(error, kind):
            return fault
    return _BY_NUMBER.get(error.errno, "failed") if isinstance(error, OSError) else "failed"


@dataclass(frozen=True, kw_only=True)
class Metadata:
    """What a store knows about a name."""

    kind: Literal["object", "directory", "other"] = "object"
    size: int = 0
    #: When it last changed, in seconds since 1970.
    modified: float | None = None
    #: The CRC-32 of the whole object, if the store itself vouches for it.
    crc32: int | None = None
    #: A tag that changes whenever the bytes do. Overwriting needs it.
    version: str = ""
    #: The token that the object was published with.
    token: str = ""


class Store(ABC):
    """The calls of every store. They are enough to read and verify checkpoints."""

    #: Where the root is, for messages.
    location: str = ""

    @abstractmethod
    def put(self, name: str, data: bytes) -> None:
        """Creates an object, whole or not at all, and durably. `FileExistsError` if it is there."""

    @abstractmethod
    def read(self, name: str, offset: int, length: int) -> bytes:
        """So many bytes; fewer only if the object ends first."""

    @abstractmethod
    def stat(self, name: str) -> Metadata:
        """Describes a name, without following a link. `FileNotFoundError` if it is free."""

    @abstractmethod
    def list(self, directory: str, prefix: str) -> Iterable[tuple[str, Metadata]]:
        """The own names directly in a directory that start with `prefix`. A missing one is empty."""

    @abstractmethod
    def delete(self, name: str) -> None:
        """Deletes one object. A name that is free already is a success."""


class AppendFile(Protocol):
    """An open file of an `AppendStore`."""

    def append(self, data: bytes, /) -> None:
        """Adds all of `data` at the end."""

    def sync(self) -> None:
        """Makes the bytes durable. It must not be retried after a failure."""

    def close(self) -> None:
        """Releases the file, without a sync."""


class AppendStore(Store):
    """A store like a disk. Nothing here is durable until it is synced."""

    @abstractmethod
    def create(self, name: str) -> AppendFile:
        """Creates an empty file, and any directory above it. `FileExistsError` if it is there."""

    @abstractmethod
    def sync_existing(self, name: str) -> None:
        """Makes durable the bytes of a file that someone else wrote."""

    @abstractmethod
    def sync_directory(self, directory: str) -> None:
        """Makes durable the names directly in a directory."""

    @abstractmethod
    def rename(self, source: str, target: str, expected: str) -> None:
        """Gives a file another name, in the same step as it checks what that name holds.

        `expected` is "" if the name must be free, else `FileExistsError`. Or it is the version that
        may be replaced, else `StoreError("changed")`.
        """

    def remove_empty_directory(self, directory: str) -> None:
        """Removes a directory if it is empty. A store with no real directories needs none."""


class MultipartStore(Store):
    """A store like S3. `expected` is as for `AppendStore.rename`, or None for no condition."""

    #: Bytes in each part that a new stream sends, bytes in the largest, and parts in one upload.
    part_size: int = 8 << 20
    max_part_size: int = 5 << 30
    max_parts: int = 10_000

    @abstractmethod
    def send(self, name: str, data: bytes, token: str, expected: str | None) -> None:
        """Writes a whole object, and keeps `token` with it for `stat`."""

    @abstractmethod
    def begin(self, name: str, token: str) -> str:
        """Opens an upload, and returns its id."""

    @abstractmethod
    def send_part(self, name: str, upload: str, number: int, data: bytes) -> str:
        """Uploads a part, numbered from 1. Returns its tag, which differs for other bytes."""

    def copy_part(
        self,
        name: str,
        upload: str,
        number: int,
        source: str,
        version: str | None,
        offset: int,
        length: int,
    ) -> str:
        """Makes a part of a range of `source`, if that still has `version`. Override it to copy
        on the server."""
        data = self.read(source, offset, length)
        if version is not None and self.stat(source).version != version:
            raise StoreError("changed")
        return self.send_part(name, upload, number, data)

    @abstractmethod
    def complete(self, name: str, upload: str, tags: Sequence[str], expected: str | None) -> None:
        """Makes the object from the parts. One with another tag by now is `StoreError("changed")`."""

    @abstractmethod
    def abort(self, name: str, upload: str) -> None:
        """Drops an upload. One that is gone already is a success."""

    @abstractmethod
    def parts(self, name: str, upload: str) -> dict[int, str]:
        """The tag of each part. `FileNotFoundError` if the upload is gone."""

    @abstractmethod
    def uploads(self, name: str) -> dict[str, float | None]:
        """When each open upload for exactly this name began, by its id."""
