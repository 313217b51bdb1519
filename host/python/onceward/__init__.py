"""Files that survive crashes and appear exactly once, on a local disk or S3.

    with onceward.open("s3://bucket/report.csv", "w") as file:
        file.write("id,total\\n")

The file appears, whole, on a clean exit, and never on an exception.
"""

from . import _native, store
from ._batches import Batch
from ._checkpoints import Checkpoint, CheckpointStore, Draft, Job
from ._client import Client
from ._errors import (
    ConflictError,
    DamagedError,
    Error,
    FencedError,
    IndeterminateError,
    InvalidError,
    RefusedError,
    UnavailableError,
)
from ._files import BinaryFile, OpenOptions, TextFile
from ._handle import Handle
from ._native import COMPONENT, partition_name
from ._repair import repair
from ._shortcuts import commit, discard, gc, open, recover, status, verify
from ._sink import Sink
from ._transfers import copy, ship

__version__ = _native.VERSION
__all__ = [
    "COMPONENT",
    "Batch",
    "BinaryFile",
    "Checkpoint",
    "CheckpointStore",
    "Client",
    "ConflictError",
    "DamagedError",
    "Draft",
    "Error",
    "FencedError",
    "Handle",
    "IndeterminateError",
    "InvalidError",
    "Job",
    "OpenOptions",
    "RefusedError",
    "Sink",
    "TextFile",
    "UnavailableError",
    "commit",
    "copy",
    "discard",
    "gc",
    "open",
    "partition_name",
    "recover",
    "repair",
    "ship",
    "status",
    "store",
    "verify",
]

# Tracebacks and pickles then hold the public names, which last.
for _class in (Handle, Error, *Error.__subclasses__()):
    _class.__module__ = __name__
