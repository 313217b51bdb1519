"""Loads the bare component with the `wasmtime` package, and writes a file to a store in a dict.

    python examples/bare_component.py host/rust/component/onceward.wasm

It shows that any Wasmtime host can embed onceward. For real work use the `onceward` package: this
way moves less than a megabyte a second.
"""

import secrets
import sys
from collections.abc import Callable
from typing import Any

from wasmtime import Engine, Store
from wasmtime.component import Component, Linker, Record, ResourceHost, ResourceType, Variant

files: dict[str, bytearray] = {}
#: What each resource that the component holds stands for, by its number.
held: list[Any] = []
KINDS = ["store", "listing", "append", "file", "transfer", "multipart", "history"]


def own(kind: str, value: object = None) -> ResourceHost:
    held.append(value)
    return ResourceHost.own(len(held) - 1, KINDS.index(kind))


def record(**fields: object) -> Record:
    made = Record()
    vars(made).update(fields)
    return made


def failure(fault: str) -> Record:
    return record(fault=fault, message="")


def describe(data: bytearray) -> Record:
    return record(kind="object", size=len(data), modified=None, crc32=None, version="", token="")


def stat(_: None, name: str) -> Variant:
    return (
        Variant("ok", describe(files[name]))
        if name in files
        else Variant("err", failure("not-found"))
    )


def create(_: None, name: str) -> object:
    return failure("exists") if name in files else own("file", files.setdefault(name, bytearray()))


def rename(_: None, source: str, target: str, condition: object) -> object:
    if target in files or source not in files:
        return failure("exists" if target in files else "not-found")
    files[target] = files.pop(source)
    return None


def listing(_: None, directory: str, prefix: str) -> ResourceHost:
    entries = ((name.rpartition("/"), data) for name, data in files.items())
    page = [
        (n[2], describe(data))
        for n, data in entries
        if n[0] == directory and n[2].startswith(prefix)
    ]
    return own("listing", iter([page]))


#: All that one stream needs. Each takes what its resource stands for first.
METHODS: dict[str, Callable[..., object]] = {
    "store.as-append": lambda _: own("append"),
    "store.as-multipart": lambda _: None,
    "store.as-history": lambda _: None,
    "store.stat": stat,
    "store.read": lambda _, name, offset, length: bytes(files[name][offset : offset + length]),
    "store.list": listing,
    "store.delete": lambda _, name: (files.pop(name, None), None)[1],
    "listing.next": lambda pages: next(pages, None),
    "append.create": create,
    "append.rename": rename,
    "append.sync-directory": lambda *_: None,
    "append.remove-empty-directory": lambda *_: None,
    "append.crc32": lambda *_: None,
    "file.write": lambda file, data: file.extend(data),
    "file.sync": lambda _: None,
    "file.copy": lambda *_: 0,
}


def link(engine: Engine, component: Component) -> Linker:
    def serve(method: Callable[..., object]) -> Callable[..., object]:
        return lambda host, this, *rest: method(held[this.to_host(host).rep], *rest)

    linker = Linker(engine)
    linker.allow_shadowing = True
    linker.define_unknown_imports_as_traps(component)
    with linker.root() as root:
        for name in component.type.imports(engine):
            with root.add_instance(name) as imports:
                if name.startswith("wasi:random/"):
                    imports.add_func("get-random-u64", lambda _: secrets.randbits(64))
                    continue
                for number, kind in enumerate(KINDS):
                    imports.add_resource(kind, ResourceType.host(number), lambda *_: None)
                for method, act in METHODS.items():
                    imports.add_func(f"[method]{method}", serve(act))
    return linker


def main(path: str) -> None:
    engine = Engine()
    host, component = Store(engine), Component.from_file(engine, path)
    instance = link(engine, component).instantiate(host, component)
    writer = instance.get_export_index(host, "onceward:core/writer@0.1.0")

    def call(name: str, *arguments: object) -> Any:
        index = instance.get_export_index(host, name, writer)
        function = instance.get_func(host, index) if index else None
        assert function, f"the component has no {name}"
        answer = function(host, *arguments)
        if hasattr(answer, "remedy"):
            sys.exit(f"{name}: {answer.message}")
        return answer

    client, options = call("[constructor]client", own("store")), call("[constructor]stream-options")
    stream = call("[method]client.open", client, "hello.txt", options)
    call("[method]stream.write", stream, b"Hello, ")
    handle = call("[method]stream.persist", stream)
    call("[method]stream.write", stream, b"lost in a crash")

    stream = call("[method]client.recover", client, handle, options)
    call("[method]stream.write", stream, b"world")
    print(
        call("[method]stream.commit", stream), {name: bytes(data) for name, data in files.items()}
    )


if __name__ == "__main__":
    main(sys.argv[1])
