"""The examples in the manual, each page in one namespace and an empty directory."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[3]
RELEASED = "tests/released/ec7cf22"


def run_page(name, namespace):
    blocks = re.findall(r"^```python\n(.*?)^```", (REPOSITORY / name).read_text(), re.M | re.S)
    assert blocks
    for block in blocks:
        exec(compile(block, name, "exec"), namespace)


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/python.md",
        f"{RELEASED}/readme.md",
        f"{RELEASED}/python.md",
    ],
)
def test_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(page, {})


def test_the_guides_job_publishes_its_short_last_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page("docs/guide.md", {})
    published = "".join(file.read_text() for file in sorted(tmp_path.glob("out/from-*")))
    assert published.split() == [str(number) for number in range(1020)]


def test_the_bare_component_runs_in_wasmtime():
    arguments = [sys.executable, "examples/bare_component.py", "host/rust/component/onceward.wasm"]
    ran = subprocess.run(arguments, cwd=REPOSITORY, capture_output=True, text=True)
    stored = r"\{'hello.txt': b'Hello, world', '\.onceward-receipts/[^']*': b''\}"
    assert re.fullmatch(f"published {stored}\n", ran.stdout), ran.stderr
