"""One exception for each kind of error, which says what to do about it."""

import errno
from typing import ClassVar


class Error(OSError):
    """Any failure of onceward. Its class says what to do, and `code` says what happened."""

    kind: ClassVar[str]
    #: A stable name, as in docs/errors.md.
    code: str = ""
    #: The path or URL concerned; may be empty.
    object: str = ""
    #: The length, checksum, version or limit that was expected, and the one found.
    expected: int | None = None
    found: int | None = None
    #: The particular cause, in words; may be empty.
    cause: str = ""
    #: The next step.
    remedy: str = ""


class InvalidError(Error, ValueError):
    """Fix the call or the input."""

    kind = "invalid"


class UnavailableError(Error):
    """Try again as is."""

    kind = "unavailable"


class RefusedError(Error):
    """Fix the storage, then try again; nothing is lost."""

    kind = "refused"


class DamagedError(Error):
    """Trying again cannot help: restore the bytes or roll back."""

    kind = "damaged"


class ConflictError(Error):
    """The target holds other bytes."""

    kind = "conflict"


class FencedError(Error):
    """A newer writer took over: stop."""

    kind = "fenced"


class IndeterminateError(Error):
    """Choose how to settle it."""

    kind = "indeterminate"


_CLASSES = {each.kind: each for each in Error.__subclasses__()}
_NUMBERS = {
    "no-space": errno.ENOSPC,
    "denied": errno.EACCES,
    "read-only": errno.EROFS,
    "not-found": errno.ENOENT,
    "target-differs": errno.EEXIST,
}


def make(
    kind: str,
    code: str,
    name: str,
    values: tuple[int | None, int | None],
    words: tuple[str, str, str],
) -> Error:
    message, cause, remedy = words
    error = _CLASSES[kind](_NUMBERS[code], message) if code in _NUMBERS else _CLASSES[kind](message)
    error.code, error.object, error.cause, error.remedy = code, name, cause, remedy
    error.expected, error.found = values
    return error
