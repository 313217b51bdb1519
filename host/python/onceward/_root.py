"""A store's root, and the connection to it, which each process makes for itself."""

from __future__ import annotations

import functools
import json
import math
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from . import _native
from .store import Store

Location = str | bytes | os.PathLike[str] | os.PathLike[bytes]
StorageOptions = Mapping[str, Any]
#: A report, with the fields of the command line's JSON.
Report = dict[str, Any]


def to_json(options: Mapping[str, Any]) -> str:
    """JSON has no infinity, which stands for "for ever"."""
    plain = {key: sys.float_info.max if it == math.inf else it for key, it in options.items()}
    return json.dumps(plain, default=os.fspath)


@functools.lru_cache(maxsize=16)
def _connect_s3(bucket: str, prefix: str, options: str, _setting: object) -> _native.Client:
    return _native.Client.s3(bucket, prefix, options)


@dataclass(frozen=True, repr=False)
class Root:
    #: A bucket, a store written in Python, or None for the disk.
    store: str | Store | None
    path: str = ""
    options: str = "{}"
    #: On the disk, the permissions of new files.
    mode: int = 0o666

    @classmethod
    def parse(cls, location: Location, options: StorageOptions | None) -> tuple[Root, bool]:
        """The root at a location, and whether that is a directory, or is spelled as one."""
        text = os.fsdecode(location)
        if not isinstance(location, str | bytes) and text.startswith("s3:/") and "://" not in text:
            raise _native.error("bad-argument", text, "a Path mangles a URL; pass it as a str")
        bucket, path, is_directory = _native.parse_location(text)
        if bucket is not None:
            return cls(bucket, path.removesuffix("/"), to_json(options or {})), is_directory
        if options:
            raise _native.error("bad-argument", text, "storage_options are only for s3://")
        absolute = path if os.path.isabs(path) else os.path.join(os.getcwd(), path)
        return cls(None, absolute.rstrip("/") or "/"), is_directory

    def split(self) -> tuple[Root, str]:
        """The root that the command line would take, a file's parent or its bucket, and the rest."""
        if self.store is not None:
            return Root(self.store, "", self.options), self.path
        parent, name = os.path.split(self.path)
        if name in ("", ".", ".."):
            parent, name = os.path.split(os.path.realpath(self.path))
        return Root(None, parent), check_name(name)

    def with_mode(self, mode: int) -> Root:
        if self.store is not None:
            raise _native.error("bad-argument", "", "`mode` is only for a directory on a disk")
        if not (isinstance(mode, int) and 0 <= mode <= 0o777):
            raise _native.error("bad-argument", "", f"a mode is like 0o640, not {mode!r}")
        return replace(self, mode=mode)

    def connect(self) -> _native.Client:
        if self.store is None:
            return _native.Client.local(self.path, self.mode)
        if isinstance(self.store, Store):
            return _native.Client.custom(self.store)
        variables = frozenset(each for each in os.environ.items() if each[0].startswith("AWS_"))
        return _connect_s3(self.store, self.path, self.options, (os.getpid(), variables))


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
