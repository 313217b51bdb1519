"""The table of scenarios that every language runs. CONTRIBUTING.md explains it."""

import json
import tempfile
from pathlib import Path

import pytest

import onceward

pytestmark = pytest.mark.filterwarnings("ignore:.*was never committed")

TABLE = json.loads((Path(__file__).parents[3] / "tests/scenarios.json").read_text())
CASES = [
    pytest.param(scenario["steps"], place, id=f"{scenario['name']}, {place}")
    for scenario in TABLE
    for place in ["disk", "s3"]
    if place == "disk" or "$ROOT" in json.dumps(scenario)
]


def run(named, words):
    match words:
        case ["client", name, url]:
            named[name] = onceward.Client(url)
        case ["open", name, url]:
            named[name] = onceward.open(url)
        case ["open-in", name, opener, target]:
            named[name] = named[opener].open(target)
        case ["recover", name, url, handle]:
            named[name] = onceward.recover(url, named[handle])
        case ["recover-in", name, job, handle]:
            named[name] = named[job].recover(named[handle])
        case ["write", file, text]:
            named[file].write(text.encode())
        case ["persist", name, file]:
            named[name] = named[file].persist()
        case ["seal", name, file]:
            named[name] = named[file].seal()
        case ["commit", file]:
            return named[file].commit()
        case ["commit-handle", url, handle]:
            return onceward.commit(url, named[handle])
        case ["discard-handle", url, handle]:
            onceward.discard(url, named[handle])
        case ["published-bytes", client, target]:
            return named[client].status(target)["published_bytes"]
        case ["gc", client, age, *lineage]:
            return named[client].gc(older_than=age, lineage=next(iter(lineage), None))[
                "freed_bytes"
            ]
        case ["take-over", name, client, directory]:
            named[name] = named[client].checkpoints(directory).take_over()
        case ["save", job, *files]:
            named[job].save(b"", files=[named[file] for file in files])
        case ["savepoint", source, to, directory]:
            named[source].checkpoints(directory).savepoint(named[to].checkpoints(directory))
        case ["restore", source, to, directory]:
            named[to].checkpoints(directory).restore(named[source].checkpoints(directory))
        case ["sink", name, client, size, *state]:
            apart = (named[state[0]], "") if state else None
            named[name] = named[client].sink(roll_size=size, state=apart)
        case ["records", sink, count, size]:
            for _ in range(count):
                named[sink].write(b"x" * size)
        case ["wants-checkpoint", sink]:
            return named[sink].wants_checkpoint
        case ["checkpoint", sink]:
            named[sink].checkpoint(b"position")
        case _:
            raise AssertionError(f"no step is {words}")
    return None


@pytest.fixture
def in_memory():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        yield directory


@pytest.mark.parametrize(("steps", "where"), CASES)
def test_a_scenario(steps, where, request, in_memory):
    text = json.dumps(steps).replace("$ROOT", request.getfixturevalue(where).url)
    named = {}
    for step in json.loads(text.replace("$DISK", in_memory)):
        if "fails" not in step:
            assert run(named, step["do"]) == step.get("gives"), step
            continue
        with pytest.raises(onceward.Error) as caught:
            run(named, step["do"])
        assert caught.value.code == step["fails"], step
        assert caught.value.object == step.get("object", caught.value.object), step
        assert "secret" not in str(caught.value)
    for each in named.values():
        if isinstance(each, onceward.Sink):
            each.close()
