"""The handle."""

import json
from collections.abc import Callable
from typing import Self

from . import _native


class Handle(bytes):
    """A durable prefix of a stream, from which it can be resumed or published after any crash.

    It is small, checksummed bytes: store it, pickle it, or pass it to another language as it is.
    `Handle(saved)` and `Handle.fromhex(text)` check it.
    """

    #: The name that the stream will be published under, from its store's root.
    target: str
    #: How many bytes are durable.
    length: int
    #: Their CRC-32.
    crc32: int
    #: Whether the stream can only be committed.
    sealed: bool
    #: The id that all handles of the stream share.
    lineage: str

    def __new__(cls, saved: bytes | bytearray | memoryview) -> Self:
        handle = super().__new__(cls, memoryview(saved))
        fields = json.loads(_native.describe(handle))
        for name in cls.__annotations__:
            setattr(handle, name, fields[name])
        return handle

    def __reduce__(self) -> tuple[Callable[[bytes], Self], tuple[bytes]]:
        return type(self), (bytes(self),)

    def __repr__(self) -> str:
        return f"<onceward.Handle {self.target!r}, {self.length} bytes{', sealed' * self.sealed}>"

    __str__ = __repr__
