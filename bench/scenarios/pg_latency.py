"""From commit at a PostgreSQL source until visible at the target, beside a subscription's."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import fmean, quantiles

from bench.group import GROUP
from bench.harness import BenchError, Context, Scene, median_of, open_scene, play
from bench.postgres import (
    NO_LAUNCH_DELAY,
    Server,
    create_group,
    expect_same_rows,
    open_server,
    program,
)
from bench.report import Figure, Goal, ratio_at_most

SIDES = ("lockstep", "subscription")
RATES = {"100/s": (100, 10), "1000/s": (1000, 5)}  # Transactions a second, and seconds.
GOAL = ratio_at_most(2.5)
CLIENTS = 4
TABLES = [f"t{number}" for number in range(4)]
SCHEMA = "".join(f"CREATE TABLE {table}(id int PRIMARY KEY);" for table in TABLES)
FIRST = "".join(f"INSERT INTO {table} VALUES (0);" for table in TABLES)
TRANSACTION = (
    "WITH n AS (SELECT nextval('ids') id)"
    + "".join(f", {table}_row AS (INSERT INTO {table} TABLE n)" for table in TABLES)
    + " SELECT"
)
COMMIT_TIMES = (
    f"SELECT extract(epoch FROM pg_xact_commit_timestamp(xmin)) FROM {TABLES[0]}"
    " WHERE id > 0 ORDER BY id"
)
# Notes when each id is first seen in every table. It looks only above the oldest that is missing.
WATCH = f"""
CREATE PROCEDURE pg_temp.watch(total int, INOUT seen float8[]) LANGUAGE plpgsql AS $$
DECLARE oldest int := 1; n int; asked timestamptz := clock_timestamp();
BEGIN
    seen := array_fill(NULL::float8, ARRAY[total]);
    WHILE oldest <= total LOOP
        FOR n IN {" INTERSECT ".join(f"SELECT id FROM {t} WHERE id >= oldest" for t in TABLES)} LOOP
            seen[n] := coalesce(seen[n], extract(epoch FROM clock_timestamp()));
        END LOOP;
        WHILE seen[oldest] IS NOT NULL LOOP
            oldest := oldest + 1;
        END LOOP;
        ASSERT clock_timestamp() < asked + '5 minutes', 'gave up waiting for the rows';
        PERFORM pg_sleep(0.001);
    END LOOP;
END $$"""
PLANNING = "SET enable_seqscan = off; SET plan_cache_mode = force_generic_plan; SET jit = off"
PARTS = (
    "capture_latency qlatency mcgsync_delay dependency_delay workq_wait_time retry_time dbms_time"
).split()
PROFILE = (
    "SELECT "
    + ", ".join(f"round(sum({p} * trans_applied) / sum(trans_applied), 2) {p}" for p in PARTS)
    + " FROM applymon"
)
WATCHING = "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'CALL%'"


@dataclass(frozen=True)
class Latency:
    mean_ms: float
    p99_ms: float
    source_cpu_us: float  # For each row, the writers' own work included.


@dataclass(frozen=True)
class Trial:
    context: Context
    source: Server
    target: Server
    per_second: int
    seconds: int

    @contextmanager
    def fresh_tables(self) -> Iterator[Scene]:
        self.source.psql(SCHEMA, "CREATE SEQUENCE ids", "CHECKPOINT")
        self.target.psql(SCHEMA, "CHECKPOINT")
        with open_scene(self.context) as scene:
            yield scene
        expect_same_rows(self.source, self.target, TABLES)
        self.source.psql(f"DROP TABLE {', '.join(TABLES)}", "DROP SEQUENCE ids")
        self.target.psql(f"DROP TABLE {', '.join(TABLES)}", "DROP SEQUENCE IF EXISTS ids")

    def measure(self, scene: Scene) -> Latency:
        """Begins once a first transaction has shown that all is running."""
        total = CLIENTS * self.context.size(self.seconds * self.per_second // CLIENTS, quick=10)
        self.source.psql(FIRST)
        arrived = f"SELECT count(*) FROM {' NATURAL JOIN '.join(TABLES)}"
        scene.wait_until(lambda: self.target.psql(arrived) == "1", "the first transaction")
        steps = (PLANNING, WATCH, f"CALL pg_temp.watch({total}, NULL)")
        options = ("-XqAt", "-vON_ERROR_STOP=1", *(f"--command={step}" for step in steps))
        watcher = scene.start(program("psql"), *options, self.target.url())
        scene.wait_until(lambda: self.target.psql(WATCHING) == "1", "the watcher")
        script = scene.folder / "transaction.sql"
        script.write_text(TRANSACTION)
        share = (f"--client={CLIENTS}", f"--transactions={total // CLIENTS}")
        load = (f"--file={script}", f"--rate={self.per_second}", *share)
        cpu_before = self.source.cpu_seconds()
        self.source.pgbench("--no-vacuum", "--protocol=prepared", *load)
        seen = [float(text) for text in watcher.finish().strip("{}\n").split(",")]
        cpu_us = (self.source.cpu_seconds() - cpu_before) * 1e6 / (total * len(TABLES))
        committed = [float(text) for text in self.source.psql(COMMIT_TIMES).split()]
        # Each client stops at a random time, so the rate is taken while all are writing.
        rate = (total // 2) / (sorted(committed)[total // 2] - min(committed))
        if rate < 0.85 * self.per_second and self.context.judged:
            raise BenchError(f"the source committed only {rate:.0f} transactions a second")
        times = [(end - start) * 1000 for start, end in zip(committed, seen, strict=True)]
        return Latency(fmean(times), quantiles(times, n=100, method="inclusive")[-1], cpu_us)

    def lockstep(self) -> Latency:
        with self.fresh_tables() as scene:
            ends = (self.source.url(), self.target.url())
            create_group(scene, GROUP, *ends, TABLES)
            scene.lockstep("load", GROUP).finish()
            supervisor = scene.lockstep("run", GROUP)
            latency = self.measure(scene)
            supervisor.stop()
            print(scene.lockstep("sql", PROFILE).finish(), file=sys.stderr)
            scene.lockstep("group", "drop", GROUP).finish()
            self.target.psql("DROP SCHEMA IF EXISTS lockstep CASCADE")
        return latency

    def subscription(self) -> Latency:
        with self.fresh_tables() as scene:
            self.source.psql(f"CREATE PUBLICATION whole FOR TABLE {', '.join(TABLES)}")
            self.target.psql(
                f"CREATE SUBSCRIPTION whole CONNECTION '{self.source.url()}' PUBLICATION whole"
                " WITH (copy_data = off)"
            )
            latency = self.measure(scene)
            self.target.psql("DROP SUBSCRIPTION whole")
            self.source.psql("DROP PUBLICATION whole")
        return latency


def compare(trial: Trial) -> list[Figure]:
    sides = {"lockstep": trial.lockstep, "subscription": trial.subscription}
    ours, theirs = play(trial.context, 3, SIDES, sides)

    def figure(name: str, unit: str, field: str, goal: Goal | None = None) -> Figure:
        values = median_of(ours, field), median_of(theirs, field)
        return Figure(f"{trial.per_second:,}/s: {name}", unit, *values, "subscription", goal)

    return [
        figure("commit to visible, mean", "ms", "mean_ms", GOAL),
        figure("commit to visible, p99", "ms", "p99_ms", GOAL),
        figure("CPU of the source, with its writers", "us/row", "source_cpu_us"),
    ]


def run(context: Context) -> list[Figure]:
    settings = (NO_LAUNCH_DELAY, "track_commit_timestamp=on")
    with open_server(context, *settings) as source, open_server(context, *settings) as target:
        trials = (Trial(context, source, target, *RATES[r]) for r in context.chosen(list(RATES)))
        return [figure for trial in trials for figure in compare(trial)]
