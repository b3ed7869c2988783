"""One backlog at a PostgreSQL source, which any number of contenders consume in turn.

Each run gets a copy of the slot as it was before the backlog, and a copy of the target database."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace

from bench.backlogs import Workload
from bench.group import GROUP
from bench.harness import Context, Scene, expect_equal, open_scene
from bench.postgres import NO_LAUNCH_DELAY, Server, Session, open_server, open_session, run

DATABASE = "replica"
PUBLICATION = "whole"


@dataclass(frozen=True)
class Group:
    """A loaded group that has applied none of the backlog. Each run starts from its copies."""

    scene: Scene
    slot: str
    saved_files: Scene
    saved_slot: str
    saved_target: str


def copy_files(original: Scene, copy: Scene) -> None:
    """Flushes the copy, or the first commit of a timed run would."""
    shutil.rmtree(copy.folder)
    shutil.copytree(original.folder, copy.folder)
    run("sync", *copy.folder.rglob("*"))


class Race:
    def __init__(self, context: Context, workload: Workload, source: Server, target: Server):
        self.context = context
        self.workload = workload
        self.source = source
        self.target = target
        self.last_lsn = ""
        self.checksums: list[str] = []
        self._group_count = 0
        self._written = 0
        source.psql(*workload.setup, "VACUUM (FREEZE, ANALYZE)")
        source.psql(f"CREATE PUBLICATION {PUBLICATION} FOR TABLE {', '.join(workload.tables)}")

    @contextmanager
    def open_group(self, queue_count: int = 4) -> Iterator[Group]:
        """Call it before write_backlog. The tables are dealt out among the queues."""
        self._group_count += 1
        seed = f"seed{self._group_count}"
        self.target.psql(f"CREATE DATABASE {DATABASE}")
        with open_scene(self.context) as scene, open_scene(self.context) as saved:
            ends = ("--source", self.source.url(), "--target", self.target.url(DATABASE))
            scene.create_group(GROUP, *ends)
            for number in range(queue_count):
                tables = ",".join(self.workload.tables[number::queue_count])
                options = ("--group", GROUP, "--tables", tables)
                scene.lockstep("queue", "add", f"q{number}", *options).finish()
            scene.lockstep("load", GROUP).finish()
            logs_ddl = self.source.psql("SELECT count(*) > 0 FROM pg_event_trigger") == "t"
            ddl_is_on = "ddl=off" not in self.context.settings
            expect_equal("whether the source logs DDL", logs_ddl, ddl_is_on)
            copy_files(scene, saved)
            slot = self.source.psql(
                "SELECT slot_name FROM pg_replication_slots"
                " WHERE slot_name LIKE 'lockstep%' AND NOT temporary"
            )
            self.copy_slot(slot, seed)
            self._drop_slot(scene, slot)
            self.target.psql("VACUUM ANALYZE", database=DATABASE)
            self.target.psql(f"ALTER DATABASE {DATABASE} RENAME TO {seed}")
            yield Group(scene, slot, saved, seed, seed)

    def write_backlog(self, transactions: int) -> None:
        """Lengthens the backlog, and ends it with a row that last_row_query finds."""
        workload = self.workload

        def write(script: str) -> None:
            # A plan made while a table is empty would scan it for every transaction.
            self.source.psql("SET synchronous_commit = off", "SET enable_seqscan = off", script)

        self.source.psql("CHECKPOINT")
        with ThreadPoolExecutor() as pool:
            list(pool.map(write, workload.scripts(self._written, transactions)))
        self._written += transactions
        self.last_lsn = self.source.psql(
            f"INSERT INTO {workload.tables[0]}({workload.key}) VALUES ({-self._written})",
            "SELECT pg_current_wal_lsn()",
        )
        # Otherwise autovacuum or a checkpoint would fall on whoever runs first.
        self.source.psql("VACUUM ANALYZE", "CHECKPOINT")
        self.checksums = [self.source.checksum(table) for table in workload.tables]

    @property
    def last_row_query(self) -> str:
        table, key = self.workload.tables[0], self.workload.key
        return f"SELECT count(*) = 1 FROM {table} WHERE {key} = {-self._written}"

    @contextmanager
    def open_captured(self, group: Group) -> Iterator[Group]:
        """The same group with the whole backlog in its queues."""
        captured = (
            f"SELECT confirmed_flush_lsn >= '{self.last_lsn}' FROM pg_replication_slots"
            f" WHERE slot_name = '{group.slot}'"
        )
        with open_scene(self.context) as saved:
            full = replace(group, saved_files=saved, saved_slot=f"{group.saved_slot}_captured")
            with self.fresh_group(group), open_session(self.source, "postgres") as session:
                capture = group.scene.lockstep("capture", GROUP)
                group.scene.wait_until(lambda: session.value(captured) == "t", "capture")
                capture.stop()
                copy_files(group.scene, saved)
                self.copy_slot(group.slot, full.saved_slot)
            yield full

    def copy_slot(self, original: str, name: str) -> None:
        self.source.psql(f"SELECT pg_copy_logical_replication_slot('{original}', '{name}')")

    def _drop_slot(self, scene: Scene, name: str) -> None:
        query = f"SELECT active FROM pg_replication_slots WHERE slot_name = '{name}'"
        scene.wait_until(lambda: self.source.psql(query) == "f", f"slot {name} to be free")
        self.source.psql(f"SELECT pg_drop_replication_slot('{name}')")

    @contextmanager
    def fresh_target(self, group: Group) -> Iterator[Session]:
        # Before version 15 there is no other strategy, and no word for it.
        has_choice = int(self.target.psql("SHOW server_version_num")) >= 150000
        strategy = "STRATEGY FILE_COPY" if has_choice else ""
        self.target.psql(f"CREATE DATABASE {DATABASE} TEMPLATE {group.saved_target} {strategy}")
        with open_session(self.target, DATABASE) as session:
            yield session
        self.target.psql(f"DROP DATABASE {DATABASE} (FORCE)")

    @contextmanager
    def fresh_group(self, group: Group) -> Iterator[Session]:
        """Puts back its files, its slot and its target, and gives a session at the target."""
        copy_files(group.saved_files, group.scene)
        self.copy_slot(group.saved_slot, group.slot)
        with self.fresh_target(group) as session:
            yield session
        self._drop_slot(group.scene, group.slot)


@contextmanager
def open_race(context: Context, workload: Workload) -> Iterator[Race]:
    with open_server(context) as source, open_server(context, NO_LAUNCH_DELAY) as target:
        yield Race(context, workload, source, target)
