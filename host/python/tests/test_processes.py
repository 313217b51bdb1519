"""Threads, signals and children."""

import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import onceward


def stage(client, name):
    file = client.open(name)
    file.write(name.encode())
    return file.seal()


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_children_stage_and_their_parent_commits(place, method):
    place.client.commit(stage(place.client, "parent"))
    with multiprocessing.get_context(method).Pool(2) as pool:
        handles = pool.starmap(stage, [(place.client, name) for name in "ab"])
    assert all(map(place.client.commit, handles))
    assert (place.names_beside_receipts(), place.read("b")) == (["a", "b", "parent"], b"b")


def test_a_forked_child_uses_the_client_and_leaves_its_parents_file_alone(place):
    def child():
        place.client.commit(stage(place.client, "child"))
        for call in (lambda: file.write(b"small"), file.persist):
            with file, pytest.raises(onceward.InvalidError, match="process"):
                call()

    with place.client.open("parent") as file:
        file.write(b"before ")
        file.persist()
        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join()
        assert (process.exitcode, place.visible()) == (0, ["child"])
        file.write(b"after")
    assert place.read("parent") == b"before after"


def test_threads_share_a_file_and_no_write_is_split(disk):
    records = [bytes([number]) * 100_000 for number in range(60)]
    with onceward.open(disk / "file") as file, ThreadPoolExecutor(4) as pool:
        list(pool.map(file.write, records))
    data = disk.read("file")
    assert sorted(data[at : at + 100_000] for at in range(0, len(data), 100_000)) == records


def test_other_threads_run_during_io_and_ctrl_c_ends_it():
    # A job that a shell starts in the background inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        connections = []

        def interrupt():
            connections.append(silent.accept()[0])
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=interrupt).start()
        options = {
            "endpoint_url": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "retry_for": float("inf"),
        }
        with pytest.raises(KeyboardInterrupt):
            onceward.open("s3://plain/file", storage_options=options)
        connections[0].close()


def test_a_file_survives_kill_9(place):
    script = """
import os, sys, onceward
file = onceward.open(sys.argv[1])
file.write(b"durable")
print(file.persist().hex(), flush=True)
file.write(bytes(300_000))
os.kill(os.getpid(), 9)
"""
    killed = subprocess.run(
        [sys.executable, "-c", script, place / "file"], capture_output=True, text=True
    )
    assert killed.returncode == -9
    onceward.commit(place / "file", bytes.fromhex(killed.stdout))
    assert place.read("file") == b"durable"


def test_an_exit_with_everything_open_publishes_nothing(disk):
    script = """
import sys, onceward
client = onceward.Client(sys.argv[1])
held = client.open("a"), client.open("b", "w"), client.sink("out"), client.checkpoints("job").take_over()
held[2].write(b"record")
"""
    ended = subprocess.run([sys.executable, "-c", script, disk.url], capture_output=True, text=True)
    assert (ended.returncode, "Traceback" in ended.stderr) == (0, False), ended.stderr
    assert [name for name in disk.visible() if not name.startswith("job/")] == []


def test_a_call_on_a_job_from_inside_its_save_is_refused_and_does_not_hang(disk):
    class Source:
        def read(self, _):
            job.open("file")

    with disk.client.checkpoints("state").take_over() as job:
        with pytest.raises(onceward.Error) as raised:
            job.begin().add_blob("blob", Source())
        assert "reentrant" in str(raised.value.__cause__)
