"""The ways to consume a race's backlog. Each is timed from the command that starts it."""

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

from bench.group import GROUP, await_lsn
from bench.harness import Process, Scene, expect_equal, median_of, peak_rss_mb
from bench.postgres import (
    Server,
    Session,
    checksum_query,
    children_of,
    open_server,
    open_session,
    tree_cpu_seconds,
)
from bench.race import DATABASE, PUBLICATION, Group, Race

# Keyed tables whose updates log more than the key, which a subscription has no need of.
WIDENED = """SELECT count(*) FROM pg_class c JOIN pg_index ON indrelid = c.oid AND indisprimary
WHERE relnamespace = 'public'::regnamespace AND relreplident <> 'd'"""


@dataclass(frozen=True)
class Result:
    seconds: float
    source_cpu_seconds: float
    target_cpu_seconds: float
    own_cpu_seconds: float = 0  # Of Lockstep's processes; the others run inside the servers.
    peak_mb: float = 0  # Likewise.

    @property
    def cpu_seconds(self) -> float:
        return self.own_cpu_seconds + self.source_cpu_seconds + self.target_cpu_seconds


def median_result(results: Sequence[Result]) -> Result:
    return Result(*(median_of(results, field.name) for field in fields(Result)))


class Stopwatch:
    """Starts when it is made. `session` is at the target."""

    def __init__(self, race: Race, target: Server, session: Session) -> None:
        self._race = race
        self._session = session
        self._servers = race.source, target
        self._cpu = [server.cpu_seconds() for server in self._servers]
        self._began = time.monotonic()

    def stop(self) -> Result:
        """Takes the snapshot that `check` reads, so nothing that arrives later can count."""
        self._session.value("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        seconds = time.monotonic() - self._began
        cpu = (server.cpu_seconds() - before for server, before in zip(self._servers, self._cpu))
        return Result(seconds, *cpu)

    def check(self, who: str, result: Result) -> Result:
        workload = self._race.workload
        for table, expected in zip(workload.tables, self._race.checksums, strict=True):
            found = self._session.value(checksum_query(table))
            expect_equal(f"the checksum of {table} after {who}", found, expected)
        self._session.value("COMMIT; SELECT 1")
        own = f", Lockstep {result.own_cpu_seconds:.2f} s; {result.peak_mb:.0f} MB"
        print(
            f"  {workload.name}, {who}: {result.seconds:.2f} s; CPU:"
            f" source {result.source_cpu_seconds:.2f} s, target {result.target_cpu_seconds:.2f} s"
            + (own if result.peak_mb else ""),
            file=sys.stderr,
        )
        return result


def start_run(scene: Scene) -> Sequence[Process]:
    return [scene.lockstep("run", GROUP)]


def run_lockstep(
    race: Race,
    group: Group,
    *settings: str,
    start: Callable[[Scene], Sequence[Process]] = start_run,
) -> Result:
    """`start` returns Lockstep's processes, in the order in which to stop them."""
    scene = group.scene
    with race.fresh_group(group) as session:
        if settings:
            scene.lockstep("modify", GROUP, *settings).finish()
        watch = Stopwatch(race, race.target, session)
        processes = start(scene)
        await_lsn(scene, race.last_lsn)
        result = watch.stop()
        pids = [process.pid for process in processes]
        cpu = sum(map(tree_cpu_seconds, pids))
        peak_mb = sum(peak_rss_mb(each) for pid in pids for each in (pid, *children_of(pid)))
        for process in processes:
            process.stop()
        who = " ".join(("Lockstep", *settings))
        return watch.check(who, replace(result, own_cpu_seconds=cpu, peak_mb=peak_mb))


def run_failover(race: Race, group: Group) -> Result:
    with race.fresh_group(group) as session:
        watch = Stopwatch(race, race.target, session)
        group.scene.lockstep("failover", GROUP).finish()
        return watch.check("failover", watch.stop())


def run_subscription(race: Race, group: Group) -> Result:
    what = "the count of keyed tables whose replica identity was changed, slowing the baseline,"
    expect_equal(what, race.source.psql(WIDENED), "0")
    name = PUBLICATION
    with race.fresh_target(group) as session:
        race.copy_slot(group.saved_slot, name)
        session.value(
            f"CREATE SUBSCRIPTION {name} CONNECTION '{race.source.url()}' PUBLICATION {name}"
            " WITH (create_slot = off, copy_data = off, enabled = off); SELECT 1"
        )
        watch = Stopwatch(race, race.target, session)
        session.value(f"ALTER SUBSCRIPTION {name} ENABLE; SELECT 1")
        group.scene.wait_until(lambda: session.value(race.last_row_query) == "t", "the last row")
        result = watch.check("subscription", watch.stop())
        race.target.psql(f"DROP SUBSCRIPTION {name}", database=DATABASE)
    return result


def run_standby(race: Race, scene: Scene, backup: Path) -> Result:
    """Physical replay. The standby is already up, as the other contenders' target is."""
    replayed = f"SELECT pg_last_wal_replay_lsn() >= '{race.last_lsn}'"
    with (
        open_server(race.context, standby_of=backup) as standby,
        open_session(standby, "postgres") as session,
    ):
        session.value(f"ALTER SYSTEM SET primary_conninfo = '{race.source.url()}'; SELECT 1")
        watch = Stopwatch(race, standby, session)
        session.value("SELECT pg_reload_conf()")
        scene.wait_until(lambda: session.value(replayed) == "t", "the standby")
        return watch.check("physical replay", watch.stop())
