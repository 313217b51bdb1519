"""Spark registers the `DefaultSource` of each package whose name starts with `pyspark_`."""

import contextlib

# Spark imports this in every session, also in one that is too old for the data source.
with contextlib.suppress(ImportError):
    from onceward.spark import OncewardDataSource as DefaultSource

    __all__ = ["DefaultSource"]
