"""A store's root, and the connection to it, which each process makes for itself."""

from __future__ import annotations

import functools
import json
import math
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Literal

from . import _native
from .store import Store

Location = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Seconds = float | timedelta
StorageOptions = Mapping[str, Any]
#: A report, with the fields of the command line's JSON.
Report = dict[str, Any]


def _plain(value: object) -> object:
    """JSON has no path, no time, and no infinity, which stands for "for ever"."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    return sys.float_info.max if value == math.inf else value


def to_json(options: Mapping[str, Any]) -> str:
    return json.dumps(_plain(options))


def url_of(location: Location) -> str:
    text = os.fsdecode(location)
    if not isinstance(location, str | bytes) and text.startswith("s3:/") and "://" not in text:
        raise _native.error("bad-argument", text, "a Path mangles a URL; pass it as a str")
    return text


@functools.lru_cache(maxsize=16)
def _connect_s3(url: str, options: str, _setting: object) -> _native.Client:
    return _native.Client.at(url, options, 0)


@dataclass(frozen=True, repr=False)
class Root:
    #: An absolute path, an `s3://` URL, or a store written in Python.
    store: str | Store
    options: str = "{}"
    #: On the disk, the permissions of new files.
    mode: int = 0o666

    @classmethod
    def locate(
        cls,
        location: Location,
        options: StorageOptions | None,
        purpose: Literal["root", "file", "report", "directory"],
        handle: bytes | None = None,
    ) -> tuple[Root, str]:
        """The root that the command line would take for a location, and the name below it."""
        url = url_of(location)
        store, name = _native.locate(url, purpose, handle)
        root = cls(store, to_json(options or {}))
        if options and root.is_on_disk:
            raise _native.error("bad-argument", url, "storage_options are only for s3://")
        return root, name

    @property
    def is_on_disk(self) -> bool:
        return isinstance(self.store, str) and os.path.isabs(self.store)

    def with_mode(self, mode: int) -> Root:
        if not self.is_on_disk:
            raise _native.error("bad-argument", "", "`mode` is only for a directory on a disk")
        if not (isinstance(mode, int) and 0 <= mode <= 0o777):
            raise _native.error("bad-argument", "", f"a mode is like 0o640, not {mode!r}")
        return replace(self, mode=mode)

    def connect(self) -> _native.Client:
        if isinstance(self.store, Store):
            return _native.Client.custom(self.store)
        if self.is_on_disk:
            return _native.Client.at(self.store, self.options, self.mode)
        variables = frozenset(each for each in os.environ.items() if each[0].startswith("AWS_"))
        return _connect_s3(self.store, self.options, (os.getpid(), variables))


def check_name(name: Location) -> str:
    text = os.fsdecode(name)
    try:
        text.encode()
    except UnicodeEncodeError:
        shown = text.encode(errors="backslashreplace").decode()
        raise _native.error("bad-name", shown, "it is not UTF-8") from None
    return text


class Connection:
    """Connects when it is first used in a process, so it survives a fork and can be pickled."""

    def __init__(self, root: Root) -> None:
        self._root = root
        self._made: tuple[int, _native.Client] | None = None

    def __call__(self) -> _native.Client:
        if self._made is None or self._made[0] != os.getpid():
            self._made = os.getpid(), self._root.connect()
        return self._made[1]

    def __reduce__(self) -> tuple[type[Connection], tuple[Root]]:
        return Connection, (self._root,)


def report(text: str) -> Report:
    parsed: Report = json.loads(text)
    return parsed


def findings(text: str) -> list[Report]:
    parsed: list[Report] = json.loads(text)
    return parsed
