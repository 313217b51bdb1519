"""Writes a file for each line of input: who, path, record size, records, records between syncs."""

import os
import sys

import onceward


def ours(path: str, record: bytes, count: int, persist_every: int) -> None:
    with onceward.open(path, "wb") as file:
        for start in range(0, count, persist_every):
            for _ in range(min(persist_every, count - start)):
                file.write(record)
            file.persist()


def built_in(path: str, record: bytes, count: int, persist_every: int) -> None:
    with open(path, "wb") as file:
        for start in range(0, count, persist_every):
            for _ in range(min(persist_every, count - start)):
                file.write(record)
            file.flush()
            os.fdatasync(file.fileno())


for line in sys.stdin:
    who, path, size, count, persist_every = line.split("\t")
    write = {"stream": ours, "built-in": built_in}[who]
    write(path, os.urandom(int(size)), int(count), int(persist_every))
    print("ok ", flush=True)
