"""Copying files, and shipping their lines. They do what `onceward cp` and `onceward sink` do."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from . import _native
from ._root import Location, Report, Seconds, StorageOptions, report, to_json, url_of

#: Takes each event: a dict with `event`, `level` and `message`, and the fields of its kind.
Listener = Callable[[Report], object]


@dataclass(frozen=True, repr=False)
class Request:
    """What the native half reads."""

    sources: list[str]
    destination: str
    options: str
    storage_options: str
    on_event: Listener | None
    cancel: threading.Event | None

    def tell(self, event: str) -> None:
        if self.on_event is not None:
            self.on_event(json.loads(event))

    def is_cancelled(self) -> bool:
        return self.cancel is not None and self.cancel.is_set()


def _urls(sources: Location | Iterable[Location]) -> list[str]:
    if isinstance(sources, str | bytes | os.PathLike):
        return [url_of(sources)]
    return [url_of(source) for source in sources]


def _globs(globs: str | Iterable[str]) -> list[str]:
    return [globs] if isinstance(globs, str) else list(globs)


def copy(
    source: Location | Iterable[Location],
    destination: Location,
    *,
    recursive: bool = False,
    links: Literal["copy", "follow", "skip"] | None = None,
    exclude: str | Iterable[str] = (),
    dry_run: bool = False,
    overwrite: bool = False,
    durable: bool = False,
    persist_every: int | None = None,
    persist_interval: Seconds | None = None,
    staging: Location | None = None,
    storage_options: StorageOptions | None = None,
    on_event: Listener | None = None,
    cancel: threading.Event | None = None,
) -> Report:
    """Copies files between disks and S3. Each appears whole or not at all. Call it again to resume.

    A destination that is a directory, ends in `/` or follows several sources takes each file under its
    own name. With `recursive`, what is in a source directory goes into the destination. It returns how
    many files were `published`, and how many `already_published`. A link in a tree is a failure, unless
    `links` says what to do with it. `exclude` leaves out what fits a glob. `dry_run` writes nothing.

    `on_event` is told of progress. Ctrl-C, or an exception from `on_event`, makes the bytes so far
    durable and is then raised. Setting `cancel` does the same, and raises the error `interrupted`.

    With several files it tries all that it can, and raises the first failure. Other bytes at a target
    are a `ConflictError`, unless `overwrite=True`.
    """
    options = {
        "recursive": recursive,
        "links": links,
        "exclude": _globs(exclude),
        "dry_run": dry_run,
        "overwrite": overwrite,
        "durable": durable,
        "persist_every": persist_every,
        "persist_interval": persist_interval,
    }
    request = Request(
        _urls(source),
        url_of(destination),
        to_json(options),
        to_json(storage_options or {}),
        on_event,
        cancel,
    )
    return report(_native.copy(request, None if staging is None else url_of(staging)))


def ship(
    source: Location | Iterable[Location],
    directory: Location,
    *,
    follow: bool = False,
    final: bool = False,
    accept_gap: bool = False,
    exclude: str | Iterable[str] = (),
    rotated: Location | Iterable[Location] = (),
    start_at: Literal["start", "end"] = "start",
    unended_after: Seconds | None = None,
    encoding: str | None = None,
    multiline: str | None = None,
    multiline_timeout: Seconds | None = None,
    cri: bool = False,
    envelope: bool = False,
    host: str | None = None,
    csv: bool = False,
    header_line: int | None = None,
    header: str | None = None,
    split_long: bool = False,
    partition: str | Iterable[str] = (),
    path_pattern: str | None = None,
    time_field: str | None = None,
    time_format: str | None = None,
    time_zone: str | None = None,
    name: str = "",
    suffix: str = "",
    compression: Literal["gzip", "zstd"] | None = None,
    roll_size: int | None = None,
    roll_age: Seconds | None = None,
    roll_idle: Seconds | None = None,
    max_open: int | None = None,
    checkpoint_every: Seconds | None = None,
    state: Location | None = None,
    mode: int | None = None,
    assume_published: bool = False,
    storage_options: StorageOptions | None = None,
    on_event: Listener | None = None,
    cancel: threading.Event | None = None,
) -> Report:
    """Ships the lines of files or globs into rolled files, each line once. Call it again to go on.

    The keywords are the flags of `onceward sink`; see docs/sink.md. It returns the `records`, `bytes`
    and any `gaps` of this call, at the end of the files. With `follow` it goes on until `cancel` is set.

    Ctrl-C, or an exception from `on_event`, saves a checkpoint and is then raised. Lines that can no
    longer be read are a `DamagedError`, unless `accept_gap=True`.
    """
    options: dict[str, Any] = {
        "follow": follow,
        "final": final,
        "accept_gap": accept_gap,
        "exclude": _globs(exclude),
        "rotated": _urls(rotated),
        "start_at": start_at,
        "unended_after": unended_after,
        "encoding": encoding,
        "multiline": multiline,
        "multiline_timeout": multiline_timeout,
        "cri": cri,
        "envelope": envelope,
        "host": host,
        "csv": csv,
        "header_line": header_line,
        "path_pattern": path_pattern,
        "time_format": time_format,
        "time_zone": time_zone,
        "header": header,
        "split_long": split_long,
        "partition": [partition] if isinstance(partition, str) else list(partition),
        "time_field": time_field,
        "checkpoint_every": checkpoint_every,
        "mode": mode,
        "sink": {
            "name": name,
            "suffix": suffix,
            "compression": compression,
            "roll_size": roll_size,
            "roll_age": roll_age,
            "roll_idle": roll_idle,
            "max_open": max_open,
            "assume_published": assume_published,
        },
    }
    request = Request(
        _urls(source),
        url_of(directory),
        to_json(options),
        to_json(storage_options or {}),
        on_event,
        cancel,
    )
    return report(_native.ship(request, None if state is None else url_of(state)))
