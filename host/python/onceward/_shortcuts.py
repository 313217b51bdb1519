"""The client's calls, for a path or a URL. They root a store where the command line does."""

from __future__ import annotations

from typing import Any, Unpack, overload

from . import _native
from ._client import Client, Seconds
from ._files import BinaryFile, BinaryMode, OpenOptions, TextFile, TextMode
from ._handle import Handle
from ._root import Location, Report, Root, StorageOptions


def locate(url: Location, options: StorageOptions | None) -> tuple[Client, str]:
    """A client at a location's parent or bucket, and its name there."""
    root, name = Root.parse(url, options)[0].split()
    return Client._at(root), name


def _file(
    url: Location, options: StorageOptions | None, handle: bytes | None = None
) -> tuple[Client, str]:
    root, is_directory = Root.parse(url, options)
    if is_directory:
        raise _native.error("target-not-file", root.connect().location_of(""), "")
    root, name = root.split()
    if handle is not None and (target := Handle(handle).target) != name:
        # The handle may have been made below another root: take that one, if the URL leads there.
        full = f"{root.path}/{name}"
        if not full.endswith(f"/{target}"):
            raise _native.error("bad-argument", name, f"the handle is of another file, {target!r}")
        path = full.removesuffix(f"/{target}")
        root = Root(root.store, path.lstrip("/") if root.store else path or "/", root.options)
    return Client._at(root), name


def _place(url: Location, options: StorageOptions | None) -> tuple[Client, str]:
    root, is_directory = Root.parse(url, options)
    return (Client._at(root), "") if is_directory and root.store is None else locate(url, options)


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
    client, name = _file(url, storage_options)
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
    return _file(url, storage_options, handle)[0].recover(handle, mode, **options)


def commit(url: Location, handle: bytes, *, storage_options: StorageOptions | None = None) -> bool:
    """Publishes at `url` the bytes that a handle covers. False if they were there."""
    return _file(url, storage_options, handle)[0].commit(handle)


def discard(url: Location, handle: bytes, *, storage_options: StorageOptions | None = None) -> None:
    """Deletes all that the handle's stream has staged."""
    _file(url, storage_options, handle)[0].discard(handle)


def status(url: Location, *, storage_options: StorageOptions | None = None) -> Report:
    """See `Client.status`."""
    client, name = _place(url, storage_options)
    return client.status(name)


def verify(
    url: Location,
    *,
    handle: bytes | None = None,
    details: bool = False,
    storage_options: StorageOptions | None = None,
) -> Report:
    """See `Client.verify`."""
    client, name = _place(url, storage_options)
    return client.verify(name, handle=handle, details=details)


def gc(
    url: Location,
    *,
    dry_run: bool = False,
    older_than: Seconds | None = None,
    storage_options: StorageOptions | None = None,
) -> Report:
    """See `Client.gc`."""
    client, name = _place(url, storage_options)
    return client.gc(name, dry_run=dry_run, older_than=older_than)
