"""One backlog at a PostgreSQL source, which any number of contenders consume in turn.

Each run gets a copy of the slot as it was before the backlog, and a copy of the target database."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from statistics import median

from bench.backlogs import Workload
from bench.group import GROUP
from bench.harness import (
    PATIENCE_SECONDS,
    Context,
    Process,
    Scene,
    expect_equal,
    open_scene,
    peak_rss_mb,
)
from bench.postgres import (
    NO_LAUNCH_DELAY,
    Server,
    Session,
    checksum_query,
    children_of,
    open_server,
    open_session,
    tree_cpu_seconds,
)

DATABASE = "replica"
PREWARM = "SELECT sum(pg_prewarm(oid)) FROM pg_class WHERE relnamespace = 'public'::regnamespace"


@dataclass(frozen=True)
class Result:
    seconds: float
    own_cpu_seconds: float  # Of Lockstep's processes; a subscription has none outside the servers.
    source_cpu_seconds: float
    target_cpu_seconds: float
    peak_mb: float

    @property
    def cpu_seconds(self) -> float:
        return self.own_cpu_seconds + self.source_cpu_seconds + self.target_cpu_seconds


def median_result(results: Sequence[Result]) -> Result:
    columns = zip(*map(astuple, results))
    return Result(*(float(median(column)) for column in columns))


@dataclass(frozen=True)
class Group:
    """A loaded group that has not yet seen the backlog. Its files are also kept in `saved`."""

    scene: Scene
    saved: Scene
    slot: str
    template: str


def start_run(scene: Scene) -> Sequence[Process]:
    return [scene.lockstep("run", GROUP)]


class Race:
    def __init__(self, context: Context, workload: Workload, source: Server, target: Server):
        self.context = context
        self.workload = workload
        self.source = source
        self.target = target
        self._groups: list[Group] = []
        self._written = 0
        self._last_lsn = ""
        self._checksums: list[str] = []
        source.psql(*workload.setup, "VACUUM (FREEZE, ANALYZE)")

    @contextmanager
    def open_group(self, queue_count: int = 4) -> Iterator[Group]:
        """Call it before write_backlog. The tables are dealt out among the queues."""
        template = f"seed{len(self._groups)}"
        self.target.psql(f"CREATE DATABASE {DATABASE}")
        with open_scene(self.context) as scene, open_scene(self.context) as saved:
            ends = ("--source", self.source.url(), "--target", self.target.url(DATABASE))
            # What the source publishes is settled before the backlog is written.
            ddl = [text for text in self.context.settings if text.startswith("ddl=")]
            scene.create_group(GROUP, *ends, *ddl)
            for number in range(queue_count):
                tables = ",".join(self.workload.tables[number::queue_count])
                options = ("--group", GROUP, "--tables", tables)
                scene.lockstep("queue", "add", f"q{number}", *options).finish()
            scene.lockstep("load", GROUP).finish()
            logs_ddl = self.source.psql("SELECT count(*) > 0 FROM pg_event_trigger") == "t"
            expect_equal("whether the source logs DDL", logs_ddl, "ddl=off" not in ddl)
            shutil.copytree(scene.folder, saved.folder, dirs_exist_ok=True)
            slot = self.source.psql(
                "SELECT slot_name FROM pg_replication_slots"
                " WHERE slot_name LIKE 'lockstep%' AND NOT temporary"
            )
            self._copy_slot(slot, template)
            self._drop_slot(scene, slot)
            self.target.psql(
                "CREATE EXTENSION pg_prewarm", "VACUUM (FREEZE, ANALYZE)", database=DATABASE
            )
            self.target.psql(f"ALTER DATABASE {DATABASE} RENAME TO {template}")
            self._groups.append(Group(scene, saved, slot, template))
            yield self._groups[-1]

    def write_backlog(self, transactions: int) -> None:
        """Lengthens the backlog, and ends it with a transaction that marks every table."""
        workload = self.workload
        if self._written == 0:
            self.source.psql(
                f"CREATE PUBLICATION whole FOR TABLE {', '.join(workload.tables)}",
                *(f"CREATE PUBLICATION {table} FOR TABLE {table}" for table in workload.tables),
                "CHECKPOINT",
            )
        script = workload.script(self._written, transactions)
        # A plan made while a table is empty would scan it for every transaction.
        self.source.psql("SET synchronous_commit = off", "SET enable_seqscan = off", script)
        self._written += transactions
        marks = "".join(
            f"INSERT INTO {table}({column}) VALUES ({-self._written});"
            for table, column in workload.markers.items()
        )
        self._last_lsn = self.source.psql(f"{marks} SELECT pg_current_wal_insert_lsn()")
        # Otherwise autovacuum or a checkpoint would fall on whoever runs first.
        self.source.psql("VACUUM ANALYZE", "CHECKPOINT")
        self._checksums = [self.source.checksum(table) for table in workload.tables]

    def _copy_slot(self, original: str, name: str) -> None:
        self.source.psql(f"SELECT pg_copy_logical_replication_slot('{original}', '{name}')")

    def _drop_slot(self, scene: Scene, name: str) -> None:
        query = f"SELECT active FROM pg_replication_slots WHERE slot_name = '{name}'"
        scene.wait_until(lambda: self.source.psql(query) == "f", f"slot {name} to be free")
        self.source.psql(f"SELECT pg_drop_replication_slot('{name}')")

    @contextmanager
    def _fresh_target(self, group: Group) -> Iterator[Session]:
        self.target.psql(f"CREATE DATABASE {DATABASE} TEMPLATE {group.template}")
        self.target.psql(PREWARM, "CHECKPOINT", database=DATABASE)
        with open_session(self.target, DATABASE) as session:
            yield session
        self.target.psql(f"DROP DATABASE {DATABASE} (FORCE)")

    def _await_marks(self, scene: Scene, session: Session) -> None:
        for table, column in self.workload.markers.items():
            query = f"SELECT count(*) FROM {table} WHERE {column} = {-self._written}"
            scene.wait_until(lambda: session.value(query) == "1", f"the last row of {table}")

    def _stop_clock(self, session: Session, began: float) -> float:
        """Takes the snapshot that _check reads, so nothing that arrives later can count."""
        session.value("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        return time.monotonic() - began

    def _check(self, session: Session, who: str, result: Result) -> Result:
        for table, expected in zip(self.workload.tables, self._checksums):
            expect_equal(f"the checksum of {table}", session.value(checksum_query(table)), expected)
        session.value("COMMIT; SELECT 1")
        print(
            f"  {self.workload.name}, {who}: {result.seconds:.2f} s; CPU:"
            f" Lockstep {result.own_cpu_seconds:.2f} s, source {result.source_cpu_seconds:.2f} s,"
            f" target {result.target_cpu_seconds:.2f} s; {result.peak_mb:.0f} MB",
            file=sys.stderr,
        )
        return result

    def _servers_cpu(self, since: Sequence[float] = (0, 0)) -> tuple[float, float]:
        return self.source.cpu_seconds() - since[0], self.target.cpu_seconds() - since[1]

    def run_lockstep(
        self, group: Group, *settings: str, start: Callable[[Scene], Sequence[Process]] = start_run
    ) -> Result:
        """`start` returns Lockstep's processes, in the order in which to stop them."""
        scene = group.scene
        shutil.rmtree(scene.folder)
        shutil.copytree(group.saved.folder, scene.folder)
        self._copy_slot(group.template, group.slot)
        with self._fresh_target(group) as session:
            if changes := (*settings, *self.context.settings):
                scene.lockstep("modify", GROUP, *changes).finish()
            before = self._servers_cpu()
            began = time.monotonic()
            processes = start(scene)
            self._await_marks(scene, session)
            # Agents may commit out of order, so the marks alone do not show that all is there.
            limits = ("--lsn", self._last_lsn, "--timeout", PATIENCE_SECONDS)
            scene.lockstep("wait", GROUP, *limits).finish()
            seconds = self._stop_clock(session, began)
            pids = [process.pid for process in processes]
            cpu = sum(map(tree_cpu_seconds, pids)), *self._servers_cpu(before)
            peak_mb = sum(peak_rss_mb(each) for pid in pids for each in (pid, *children_of(pid)))
            for process in processes:
                process.stop()
            who = " ".join(("Lockstep", *settings))
            result = self._check(session, who, Result(seconds, *cpu, peak_mb))
        self._drop_slot(scene, group.slot)
        return result

    def run_subscriptions(self, group: Group, publications: Sequence[str]) -> Result:
        """A publication is "whole", or the name of a table."""
        workers = "SELECT string_agg(pid::text, ' ') FROM pg_stat_subscription"
        with self._fresh_target(group) as session:
            for name in publications:
                self._copy_slot(group.template, name)
                session.value(
                    f"CREATE SUBSCRIPTION {name} CONNECTION '{self.source.url()}' PUBLICATION"
                    f" {name} WITH (create_slot = off, copy_data = off, enabled = off); SELECT 1"
                )
            before = self._servers_cpu()
            enable = "".join(f"ALTER SUBSCRIPTION {name} ENABLE;" for name in publications)
            session.value(f"BEGIN; {enable} COMMIT; SELECT 1")
            group.scene.wait_until(lambda: session.value(workers) != "", "a subscription's worker")
            began = time.monotonic()
            self._await_marks(group.scene, session)
            seconds = self._stop_clock(session, began)
            cpu = self._servers_cpu(before)
            peak_mb = sum(peak_rss_mb(int(pid)) for pid in session.value(workers).split())
            who = f"subscriptions: {len(publications)}"
            result = self._check(session, who, Result(seconds, 0, *cpu, peak_mb))
            drops = (f"DROP SUBSCRIPTION {name}" for name in publications)
            self.target.psql(*drops, database=DATABASE)
        return result


@contextmanager
def open_race(context: Context, workload: Workload) -> Iterator[Race]:
    with (
        open_server(context, NO_LAUNCH_DELAY) as source,
        open_server(context, NO_LAUNCH_DELAY) as target,
    ):
        yield Race(context, workload, source, target)
