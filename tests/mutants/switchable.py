"""Rewrites a copy of the core so that one build holds every mutant, each behind a switch.

A function gets a changed copy of its body for each of its mutants. `MUTANT` in the environment
picks one, and the file that `REACHED` names gets the number of each function that runs.
"""

import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SWITCH = """
mod switch {
    use std::io::Write;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    static SEEN: [AtomicBool; 1 << 14] = [const { AtomicBool::new(false) }; 1 << 14];
    static MUTANT: std::sync::LazyLock<usize> =
        std::sync::LazyLock::new(|| std::env::var("MUTANT").map_or(0, |id| id.parse().unwrap()));

    pub fn at(function: usize) -> usize {
        if *MUTANT == 0 && !SEEN[function].swap(true, Relaxed) {
            let file = std::fs::File::options().append(true).open(std::env::var("REACHED").unwrap());
            file.unwrap().write_all(std::format!("{function} ").as_bytes()).unwrap();
        }
        *MUTANT
    }
}
"""


@dataclass(frozen=True)
class Mutant:
    number: int
    name: str
    file: str
    #: Offsets in the file, of the text to replace and of the body of its function.
    span: tuple[int, int]
    replacement: str
    body: tuple[int, int] | None


def parse(root: Path, number: int, listed: dict[str, Any]) -> Mutant:
    """Reads an entry of `cargo mutants --list --json`. It has no body if no switch can reach it."""
    source = (root / listed["file"]).read_text()
    lines = source.splitlines(keepends=True)

    def offsets(span: dict[str, dict[str, int]]) -> tuple[int, int]:
        start, end = (
            sum(map(len, lines[: at["line"] - 1])) + at["column"] - 1
            for at in (span["start"], span["end"])
        )
        return start, end

    body = None
    if (function := listed["function"]) and "impl " not in function["return_type"]:
        start, end = offsets(function["span"])
        head = re.compile(r"^ *(?:pub\S* )?(const )?fn .*?(?<!<)\{(?=\s)", re.M | re.S)
        found = head.search(source, source.rfind("\n", 0, start) + 1, end)
        if found and not (found[1] and listed["file"].endswith("/crc.rs")):
            body = (found.end(), end - 1)
    span = offsets(listed["span"])
    return Mutant(number, listed["name"], listed["file"], span, listed["replacement"], body)


def functions(mutants: Iterable[Mutant]) -> dict[tuple[str, tuple[int, int]], list[Mutant]]:
    """The mutants of each function. A function goes by the number of its first."""
    grouped = defaultdict(list)
    for mutant in mutants:
        if mutant.body:
            grouped[mutant.file, mutant.body].append(mutant)
    return grouped


def _write(root: Path, copy: Path, mutants: list[Mutant]) -> None:
    sources = {
        str(path.relative_to(root)): path.read_text() for path in root.glob("core/src/**/*.rs")
    }
    switched = dict(sources)
    for (file, (start, end)), group in sorted(functions(mutants).items(), reverse=True):
        source, arms = sources[file], ""
        for mutant in group:
            body = source[start : mutant.span[0]] + mutant.replacement
            body += source[mutant.span[1] : end]
            arms += f"\n{mutant.number} => return {{ //@{mutant.number}\n{body}\n}},"
        switch = f"match crate::switch::at({group[0].number}) {{{arms}\n_ => {{}} }} //@0\n"
        switched[file] = switched[file][:start] + switch + switched[file][start:]
    switched["core/src/lib.rs"] += SWITCH
    for file, source in switched.items():
        text = source if file.endswith("/crc.rs") else source.replace("const fn ", "fn ")
        if (copy / file).read_text() != text:
            (copy / file).write_text(text)


def _at_fault(copy: Path, report: dict[str, Any]) -> int:
    for span in sorted(report["spans"], key=lambda span: not span["is_primary"]):
        while span["expansion"]:
            span = span["expansion"]["span"]
        above = (copy / span["file_name"]).read_text().splitlines()[: span["line_start"]]
        if (marks := re.findall(r"//@(\d+)", "\n".join(above))) and int(marks[-1]):
            return int(marks[-1])
    raise SystemExit(f"an error that no mutant explains:\n{report['rendered']}")


def keep_viable(root: Path, copy: Path, mutants: list[Mutant]) -> list[Mutant]:
    """Writes the switchable core, leaving out mutants until it compiles."""
    check = (
        "cargo build --locked -p onceward-core --features std --profile quick --message-format json"
    )
    while True:
        _write(root, copy, mutants)
        checked = subprocess.run(check.split(), cwd=copy, capture_output=True, text=True)
        if checked.returncode == 0:
            return mutants
        reports = [json.loads(line).get("message") for line in checked.stdout.splitlines()]
        errors = [each for each in reports if each and each["level"] == "error" and each["spans"]]
        if not errors:
            raise SystemExit(checked.stderr)
        unviable = {_at_fault(copy, error) for error in errors}
        mutants = [mutant for mutant in mutants if mutant.number not in unviable]
