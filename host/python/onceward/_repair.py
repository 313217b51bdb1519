"""Getting past damage. It does what `onceward repair` does."""

from __future__ import annotations

from typing import Literal

from . import _native
from ._root import Location, Report, StorageOptions, report, to_json, url_of


def repair(
    url: Location,
    *,
    consent: Literal["plan", "harmless", "repeat", "lose"] = "plan",
    state: Location | None = None,
    name: str | None = None,
    storage_options: StorageOptions | None = None,
) -> Report:
    """Looks for damage at a path or URL, and takes the ways out that `consent` allows.

    With `"plan"` it writes nothing, and with `"harmless"` it loses and repeats no record. The other two
    also take the ways that have that cost. `state` and `name` are those of a sink, whose records come
    from its source files again.

    It returns `steps`, each with its `ways` and the cost of the one `taken`, and the `findings` that no
    repair mends. A sink or job that it repairs is fenced.
    """
    state_url = None if state is None else url_of(state)
    options = to_json(storage_options or {})
    return report(_native.repair(url_of(url), consent, state_url, name, options))
