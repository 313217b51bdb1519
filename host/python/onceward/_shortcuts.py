"""The client's calls, for a path or a URL. They root a store where the command line does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack, overload

from ._client import Client
from ._files import BinaryFile, BinaryMode, OpenOptions, TextFile, TextMode
from ._handle import Handle
from ._root import Location, Report, Root, Seconds, StorageOptions


def locate(
    url: Location,
    options: StorageOptions | None,
    purpose: Literal["file", "report", "directory"] = "directory",
    handle: bytes | None = None,
) -> tuple[Client, str]:
    """A client at a location's parent or bucket, and its name there."""
    root, name = Root.locate(url, options, purpose, None if handle is None else Handle(handle))
    return Client._at(root), name


@overload
def open(
    url: Location,
    mode: BinaryMode = "wb",
    *,
    storage_options: StorageOptions | None = None,
    **options: Unpack[OpenOptions],
) -> BinaryFile: ...
@overload
def open(
    url: Location,
    mode: TextMode,
    *,
    storage_options: StorageOptions | None = None,
    **options: Unpack[OpenOptions],
) -> TextFile: ...
def open(
    url: Location,
    mode: Any = "wb",
    *,
    storage_options: StorageOptions | None = None,
    **options: Unpack[OpenOptions],
) -> Any:
    """Starts a file at a path, `file://` or `s3://` URL.

    A clean exit from `with`, or `commit()`, publishes it. An exception never does, nor does `close()`.
    Other bytes at the URL are a `ConflictError`, unless `overwrite=True`.
    """
    client, name = locate(url, storage_options, "file")
    return client.open(name, mode, **options)


@overload
def recover(
    url: Location,
    handle: bytes,
    mode: BinaryMode = "wb",
    *,
    storage_options: StorageOptions | None = None,
    **options: Unpack[OpenOptions],
) -> BinaryFile: ...
@overload
def recover(
    url: Location,
    handle: bytes,
    mode: TextMode,
    *,
    storage_options: StorageOptions | None = None,
    **options: Unpack[OpenOptions],
) -> TextFile: ...
def recover(
    url: Location,
    handle: bytes,
    mode: Any = "wb",
    *,
    storage_options: StorageOptions | None = None,
    **options: Unpack[OpenOptions],
) -> Any:
    """Goes on with the file for `url`, after the bytes that a handle covers."""
    return locate(url, storage_options, "file", handle)[0].recover(handle, mode, **options)


def commit(url: Location, handle: bytes, *, storage_options: StorageOptions | None = None) -> bool:
    """Publishes at `url` the bytes that a handle covers. False if they were there."""
    return locate(url, storage_options, "file", handle)[0].commit(handle)


def discard(url: Location, handle: bytes, *, storage_options: StorageOptions | None = None) -> None:
    """Deletes all that the handle's stream has staged."""
    locate(url, storage_options, "file", handle)[0].discard(handle)


def status(url: Location, *, storage_options: StorageOptions | None = None) -> Report:
    """See `Client.status`."""
    client, name = locate(url, storage_options, "report")
    return client.status(name)


def verify(
    url: Location,
    *,
    handle: bytes | None = None,
    details: bool = False,
    maps: Mapping[str, str] | None = None,
    state: str | None = None,
    storage_options: StorageOptions | None = None,
) -> Report:
    """See `Client.verify`."""
    client, name = locate(url, storage_options, "report")
    return client.verify(name, handle=handle, details=details, maps=maps, state=state)


def gc(
    url: Location,
    *,
    dry_run: bool = False,
    older_than: Seconds | None = None,
    snapshots: Sequence[str] = (),
    storage_options: StorageOptions | None = None,
) -> Report:
    """See `Client.gc`."""
    client, name = locate(url, storage_options, "report")
    return client.gc(name, dry_run=dry_run, older_than=older_than, snapshots=snapshots)
