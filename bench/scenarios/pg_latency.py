"""From commit at a PostgreSQL source until visible at the target, beside a subscription's."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import fmean, median, quantiles

from bench.group import GROUP
from bench.harness import BenchError, Context, Scene, alternate, open_scene
from bench.postgres import (
    NO_LAUNCH_DELAY,
    Server,
    create_group,
    expect_same_rows,
    open_server,
    program,
)
from bench.report import Figure, under

PER_SECOND = 1000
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
class Trial:
    context: Context
    source: Server
    target: Server

    @contextmanager
    def fresh_tables(self) -> Iterator[Scene]:
        self.source.psql(SCHEMA, "CREATE SEQUENCE ids", "CHECKPOINT")
        self.target.psql(SCHEMA, "CHECKPOINT")
        with open_scene(self.context) as scene:
            yield scene
        expect_same_rows(self.source, self.target, TABLES)
        self.source.psql(f"DROP TABLE {', '.join(TABLES)}", "DROP SEQUENCE ids")
        self.target.psql(f"DROP TABLE {', '.join(TABLES)}")

    def measure(self, scene: Scene) -> list[float]:
        """Milliseconds for each transaction, once a first one has shown that all is running."""
        total = self.context.size(5 * PER_SECOND, quick=200)
        self.source.psql(FIRST)
        arrived = f"SELECT count(*) FROM {' NATURAL JOIN '.join(TABLES)}"
        scene.wait_until(lambda: self.target.psql(arrived) == "1", "the first transaction")
        steps = (PLANNING, WATCH, f"CALL pg_temp.watch({total}, NULL)")
        options = ("-XqAt", "-vON_ERROR_STOP=1", *(f"--command={step}" for step in steps))
        watcher = scene.start(program("psql"), *options, self.target.url())
        scene.wait_until(lambda: self.target.psql(WATCHING) == "1", "the watcher")
        script = scene.folder / "transaction.sql"
        script.write_text(TRANSACTION)
        pace = (f"--client={CLIENTS}", f"--transactions={total // CLIENTS}", f"--rate={PER_SECOND}")
        self.source.pgbench("--no-vacuum", "--protocol=prepared", f"--file={script}", *pace)
        seen = [float(text) for text in watcher.finish().strip("{}\n").split(",")]
        committed = [float(text) for text in self.source.psql(COMMIT_TIMES).split()]
        rate = total / (max(committed) - min(committed))
        if rate < 0.9 * PER_SECOND and not self.context.quick:
            raise BenchError(f"the source committed only {rate:.0f} transactions a second")
        return [(end - start) * 1000 for start, end in zip(committed, seen, strict=True)]

    def lockstep(self) -> list[float]:
        with self.fresh_tables() as scene:
            ends = (self.source.url(), self.target.url())
            create_group(scene, GROUP, *ends, TABLES, *self.context.settings)
            scene.lockstep("load", GROUP).finish()
            supervisor = scene.lockstep("run", GROUP)
            latencies = self.measure(scene)
            supervisor.stop()
            print(scene.lockstep("sql", PROFILE).finish(), file=sys.stderr)
            scene.lockstep("group", "drop", GROUP).finish()
            self.target.psql("DROP SCHEMA IF EXISTS lockstep CASCADE")
        return latencies

    def subscription(self) -> list[float]:
        with self.fresh_tables() as scene:
            self.source.psql(f"CREATE PUBLICATION whole FOR TABLE {', '.join(TABLES)}")
            self.target.psql(
                f"CREATE SUBSCRIPTION whole CONNECTION '{self.source.url()}' PUBLICATION whole"
                " WITH (copy_data = off)"
            )
            latencies = self.measure(scene)
            self.target.psql("DROP SUBSCRIPTION whole")
            self.source.psql("DROP PUBLICATION whole")
        return latencies


def run(context: Context) -> list[Figure]:
    settings = (NO_LAUNCH_DELAY, "track_commit_timestamp=on")
    with open_server(context, *settings) as source, open_server(context, *settings) as target:
        trial = Trial(context, source, target)
        sides = alternate(context.runs(3), trial.lockstep, trial.subscription)
    mean, its_mean = (median(map(fmean, side)) for side in sides)
    tail, its_tail = (median(quantiles(one, n=100)[-1] for one in side) for side in sides)
    return [
        Figure("Commit to visible, p99", "ms", tail, its_tail, "subscription", under(25)),
        Figure("Commit to visible, mean", "ms", mean, its_mean, "subscription"),
    ]
