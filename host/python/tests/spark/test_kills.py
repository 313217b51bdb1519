"""A real streaming job. ONCEWARD_SPARK_ROWS sets its size, and runs every kill on both stores."""

import os
import subprocess
import sys
from pathlib import Path

import duckdb

ROWS = int(os.environ.get("ONCEWARD_SPARK_ROWS", 8000))
KILLS = [("before", 0), ("during", 1), ("after", 2)]


def test_each_row_appears_once_through_lost_tasks_and_killed_drivers(place, tmp_path):
    source, checkpoint = tmp_path / "source", tmp_path / "checkpoint"
    source.mkdir()
    for at in range(8):
        (source / str(at)).write_text("".join(f"{row}\n" for row in range(at, ROWS, 8)))
    kills = KILLS if "ONCEWARD_SPARK_ROWS" in os.environ else [KILLS[2 if place.is_disk else 1]]
    for moment, batch in [*kills, ("never", -1)]:
        command = [
            sys.executable,
            Path(__file__).with_name("driver.py"),
            source,
            place / "out",
            checkpoint,
            moment,
            str(batch),
        ]
        with open(tmp_path / "log", "w") as log:
            ended = subprocess.call(
                command, cwd=tmp_path, stdout=log, stderr=log, start_new_session=True
            )
        assert ended == (0 if moment == "never" else -9), (tmp_path / "log").read_text()[-5000:]
        if moment == "during":
            assert 1 < sum(f"part-{batch:020}" in name for name in place.visible()) <= 9
            place.rclone("deletefile", name=f"out/{checkpoint.with_suffix('.blocked').read_text()}")
    files = f"'{place.download(tmp_path / 'copy')}/out/*/*.parquet'"
    query = f"select count(*), count(distinct id), min(id), max(id), bool_and(key = id % 3) from {files}"
    assert duckdb.sql(query).fetchall() == [(ROWS, ROWS, 0, ROWS - 1, True)]
    assert len(set(checkpoint.with_suffix(".executors").read_text().splitlines())) > len(kills) + 1
    assert [name for name in place.names() if "/staged/" in name] == []
    assert sum(name.endswith(".epoch") for name in place.names()) <= len(kills) + 2
    assert place.client.verify()["findings"] == []
