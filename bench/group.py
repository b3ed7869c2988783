"""A group with one queue for each table, and an outside view of its SQLite target."""

import json
import os
import sqlite3
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from bench.harness import PATIENCE_SECONDS, Context, Process, Scene, open_scene

GROUP = "bench"
TARGET = "target.db"
CONTROL = "lockstep.db"
WAL_INDEX_CHANGE_OFFSET = 8


def await_lsn(scene: Scene, lsn: int | str) -> None:
    scene.finish(scene.lockstep("wait", GROUP, "--lsn", lsn, "--timeout", PATIENCE_SECONDS))


class Target:
    """Reads the target as any client would."""

    def __init__(self, path: Path, schema: str) -> None:
        self._db = sqlite3.connect(path, isolation_level=None, timeout=60)
        self._db.executescript(f"PRAGMA journal_mode=WAL; {schema} PRAGMA wal_checkpoint(TRUNCATE)")
        # Kept open as long as the connection: closing it would drop SQLite's locks on the file.
        self._wal_index = os.open(f"{path}-shm", os.O_RDONLY)

    def close(self) -> None:
        self._db.close()
        os.close(self._wal_index)

    def column(self, query: str) -> list[int]:
        return [row[0] for row in self._db.execute(query)]

    def value(self, query: str) -> int:
        return self.column(query)[0]

    def commits(self) -> int:
        """The counter in the WAL index that every writer raises at each commit."""
        (count,) = struct.unpack("=I", os.pread(self._wal_index, 4, WAL_INDEX_CHANGE_OFFSET))
        return int(count)


class Group:
    """Each queue has the name of its table."""

    def __init__(self, scene: Scene, target: Target, queues: Sequence[str]) -> None:
        self.scene = scene
        self.target = target
        self.queues = queues

    def start_appliers(self) -> list[Process]:
        return [self.scene.lockstep("apply", queue) for queue in self.queues]

    def await_appliers(self) -> None:
        def all_running() -> bool:
            status = json.loads(self.scene.lockstep("status", "--json").finish())
            return all(queue["running"] for queue in status["groups"][0]["queues"])

        self.scene.wait_until(all_running, "the appliers to start")

    def control_value(self, query: str) -> float:
        with closing(sqlite3.connect(self.scene.folder / CONTROL, timeout=60)) as db:
            return float(db.execute(query).fetchone()[0] or 0)


@contextmanager
def open_target(context: Context, schema: str) -> Iterator[tuple[Scene, Target]]:
    with open_scene(context) as scene, closing(Target(scene.folder / TARGET, schema)) as target:
        yield scene, target


@contextmanager
def open_group(
    context: Context,
    schema: str,
    queues: Sequence[str],
    *settings: str,
    stores: Mapping[str, str] | None = None,
) -> Iterator[Group]:
    with open_target(context, schema) as (scene, target):
        scene.create_group(GROUP, "--target", TARGET, *settings)
        for queue in queues:
            options = ["--group", GROUP, "--tables", queue]
            if stores:
                options += ["--store", stores[queue]]
            scene.lockstep("queue", "add", queue, *options).finish()
        yield Group(scene, target, queues)
