"""`copy` and `ship`, and the log."""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import onceward

MIB = 1 << 20


def test_a_copy_that_its_listener_ends_resumes(place, tmp_path):
    source = tmp_path / "source"
    source.write_bytes(os.urandom(12 * MIB))

    def refuse(event):
        raise LookupError(event["event"])

    slowly = {"durable": True, "persist_every": 16384 if place.is_disk else MIB}
    with pytest.raises(LookupError, match="progress"):
        onceward.copy(source, place / "copy", on_event=refuse, **slowly)
    assert place.visible() == []

    events = []
    copied = onceward.copy(source, place / "copy", durable=True, on_event=events.append)
    assert copied == {"published": 1, "already_published": 0}
    assert (events[0]["event"], events[-1]["event"]) == ("resuming", "published")
    progress = [event["bytes"] for event in events if event["event"] == "progress"]
    assert 0 < progress[0] < progress[-1] == 12 * MIB
    assert place.read("copy") == source.read_bytes()


def test_a_tree_raises_its_first_failure_after_trying_all(disk, tmp_path):
    for name in "ab":
        (tmp_path / "tree").mkdir(exist_ok=True)
        (tmp_path / "tree" / name).write_text(name)
    Path(disk / "a").write_text("other")
    with pytest.raises(onceward.ConflictError):
        onceward.copy(tmp_path / "tree", disk.url, recursive=True)
    assert disk.read("b") == b"b"
    assert onceward.copy(sorted((tmp_path / "tree").iterdir()), disk.url, overwrite=True) == {
        "published": 1,
        "already_published": 1,
    }


def test_a_tree_takes_the_commands_choices(tmp_path):
    tree = tmp_path / "tree"
    tree.mkdir()
    (tree / "kept").write_text("kept")
    (tree / "left.log").write_text("left")
    (tree / "link").symlink_to("kept")
    choices = {"recursive": True, "links": "copy", "exclude": "*.log"}

    assert onceward.copy(tree, tmp_path / "copy", dry_run=True, **choices)["published"] == 2
    assert not (tmp_path / "copy").exists()
    assert onceward.copy(tree, tmp_path / "copy", **choices)["published"] == 2
    assert sorted(path.name for path in (tmp_path / "copy").iterdir()) == ["kept", "link"]
    assert (tmp_path / "copy" / "link").readlink() == Path("kept")


def test_a_followed_file_is_shipped_until_it_is_cancelled(place, tmp_path, caplog):
    log = tmp_path / "app.log"
    log.write_text('{"level": "info"}\n')
    cancel = threading.Event()

    def stop_once_durable(event):
        if event["event"] == "checkpoint":
            cancel.set()

    options = {"partition": "level", "suffix": ".jsonl", "checkpoint_every": 0.01}
    shipped = onceward.ship(
        log, place.url, follow=True, on_event=stop_once_durable, cancel=cancel, **options
    )
    assert shipped == {"records": 1, "bytes": 18}

    with log.open("a") as file:
        file.write('{"level": "info", "n": 2}\nhalf')
    assert onceward.ship(log, place.url, **options)["records"] == 1
    [name] = place.visible()
    assert (name.split("/")[0], place.read(name)) == ("level=info", log.read_bytes()[:-4])
    assert (caplog.records[-1].levelname, caplog.messages[-1][:17]) == (
        "WARNING",
        "held back 4 bytes",
    )


def interrupt(script, *arguments, once, **environment):
    command = [sys.executable, "-c", f"import onceward, sys\n{script}", *map(str, arguments)]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | environment
    ) as child:
        assert any(once in line for line in child.stderr)
        child.send_signal(signal.SIGINT)
        assert child.stderr.read().endswith("KeyboardInterrupt\n")


def test_ctrl_c_saves_a_checkpoint(disk, tmp_path):
    (tmp_path / "app.log").write_text("one\nhalf")
    script = """
tell = lambda event: print(event["event"], file=sys.stderr)
onceward.ship(*sys.argv[1:], follow=True, checkpoint_every=0.01, on_event=tell)"""
    interrupt(script, tmp_path / "app.log", disk.url, once="checkpoint")
    assert onceward.ship(tmp_path / "app.log", disk.url, final=True) == {"records": 1, "bytes": 4}
    assert [disk.read(name) for name in disk.visible()] == [b"one\nhalf"]


@pytest.mark.parametrize("call", ["copy(sys.executable, url, ", "open(url, "])
def test_retries_are_logged_and_ctrl_c_ends_an_outage(call):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        script = (
            f"url = 's3://plain/file'\nonceward.{call}storage_options={{'retry_for': 'forever'}})"
        )
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        interrupt(script, once="cannot connect to the endpoint", AWS_ENDPOINT_URL=endpoint)


def test_takeovers_and_recoveries_reach_logging(disk, caplog):
    caplog.set_level(logging.INFO, "onceward")
    job = disk.client.checkpoints("job").take_over()
    job.recover(job.open("100%s").persist())
    assert [(record.levelname, record.getMessage()) for record in caplog.records] == [
        ("INFO", f'took over "{disk / "job"}", which has no checkpoint'),
        ("INFO", f'recovered "{disk / "100%s"}" at offset 0'),
    ]


def test_the_flags_for_records_and_sources_are_keywords(disk, tmp_path):
    (tmp_path / "web.log").write_text("31.01.2030 00:30 one\n two\n", encoding="utf-16")
    (tmp_path / "debug.log").write_text("never\n")
    onceward.ship(
        tmp_path / "*.log",
        disk.url,
        final=True,
        exclude="debug*",
        rotated=tmp_path / "old" / "*",
        encoding="utf-16",
        multiline=r"^\d",
        envelope=True,
        host="gateway",
        partition=["app={app}", "dt=%F"],
        path_pattern=r"(?<app>\w+)\.log$",
        time_format="%d.%m.%Y %H:%M",
        time_zone="+01:00",
    )
    [name] = disk.visible()
    assert name.startswith("app=web/dt=2030-01-30/")
    assert disk.read(name).endswith(b'"offset":0,"message":"31.01.2030 00:30 one\\n two"}\n')


def test_a_damaged_open_file_is_shipped_again(tmp_path):
    source, out, state = tmp_path / "app.log", tmp_path / "out", tmp_path / "state"
    source.write_text("first\nsecond\n")
    stop = threading.Event()

    def stop_once_durable(event):
        if event["event"] == "checkpoint":
            stop.set()

    onceward.ship(
        source,
        out,
        state=state,
        follow=True,
        checkpoint_every=0.01,
        on_event=stop_once_durable,
        cancel=stop,
    )
    [segment] = out.rglob("*.segment")
    segment.write_text("other")
    assert len(onceward.verify(out, state=str(state))["findings"]) == 1

    assert onceward.repair(out, state=state)["steps"][0]["taken"] is None
    with pytest.raises(onceward.InvalidError, match="consent"):
        onceward.repair(out, consent="yes")
    assert onceward.repair(out, state=state, consent="harmless")["steps"][0]["taken"] == "nothing"
    assert [part.read_text() for part in out.glob("part-*")] == ["first\nsecond\n"]
