"""The throughput workload: each transaction updates one random row in each of four tables."""

import random
import time
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.group import GROUP, Group, Target, await_lsn, open_group
from bench.harness import Context, expect_equal, open_scene

TABLES = ("t0", "t1", "t2", "t3")
TABLE_ROWS = 100_000
SCHEMA = "".join(
    f"""CREATE TABLE {table}(id INTEGER PRIMARY KEY, owner TEXT NOT NULL, stamp INTEGER NOT NULL);
    WITH RECURSIVE n(id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM n WHERE id < {TABLE_ROWS - 1})
    INSERT INTO {table} SELECT id, printf('customer %023d', id), 0 FROM n;"""
    for table in TABLES
)


class Updates:
    """An update sets `stamp` to its transaction's LSN. LSNs count from 1."""

    def __init__(self, folder: Path, transactions: int) -> None:
        self.transactions = transactions
        self.rows = transactions * len(TABLES)
        self.stream = folder / "updates.jsonl"
        self.key_file = folder / "keys.int64"  # One table after another, for the plain loop.
        generator = random.Random(1)
        self._keys = {t: generator.choices(range(TABLE_ROWS), k=transactions) for t in TABLES}
        with self.stream.open("w") as stream:
            stream.writelines(self._line(lsn) for lsn in range(1, transactions + 1))
        with self.key_file.open("wb") as key_file:
            for keys in self._keys.values():
                array("q", keys).tofile(key_file)

    def _line(self, lsn: int) -> str:
        changes = ",".join(
            f'{{"op":"update","table":"{table}","key":{{"id":{keys[lsn - 1]}}},'
            f'"row":{{"stamp":{lsn}}}}}'
            for table, keys in self._keys.items()
        )
        return f'{{"lsn":{lsn},"changes":[{changes}]}}\n'

    def await_visible(self, group: Group) -> None:
        stamps = ",".join(
            f"(SELECT stamp FROM {table} WHERE id = {keys[-1]})"
            for table, keys in self._keys.items()
        )
        group.scene.wait_until(
            lambda: group.target.value(f"SELECT min({stamps})") == self.transactions,
            "the last transaction",
        )

    def verify(self, target: Target) -> None:
        for table, keys in self._keys.items():
            expected = [0] * TABLE_ROWS
            for lsn, key in enumerate(keys, start=1):
                expected[key] = lsn
            expect_equal(table, target.column(f"SELECT stamp FROM {table} ORDER BY id"), expected)


@contextmanager
def open_updates(context: Context, transactions: int) -> Iterator[Updates]:
    with open_scene(context) as scene:
        yield Updates(scene.folder, transactions)


@dataclass(frozen=True)
class Drained:
    rows_per_second: float
    rows_per_commit: float


def drain(context: Context, updates: Updates, *settings: str) -> Drained:
    """Fills the queues, then times `run` from its start until `wait` returns."""
    with open_group(context, SCHEMA, TABLES, *settings) as group:
        group.scene.lockstep("put", GROUP, updates.stream).finish()
        commits_before = group.target.commits()
        start = time.perf_counter()
        group.scene.lockstep("run", GROUP)
        await_lsn(group.scene, updates.transactions)
        seconds = time.perf_counter() - start
        # Each applier also commits once, with no rows, to claim its queue.
        commits = group.target.commits() - commits_before - len(TABLES)
        updates.verify(group.target)
        return Drained(updates.rows / seconds, updates.rows / max(commits, 1))
