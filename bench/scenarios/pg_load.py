"""The first copy between two PostgreSQL servers, against a built-in subscription's."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from bench.group import GROUP
from bench.harness import Context, Process, alternate_medians, open_scene
from bench.postgres import NO_LAUNCH_DELAY, Server, create_group, expect_same_rows, open_server
from bench.report import Figure, above_baseline_by_at_most, ratio_at_least

MEMORY_DIVISOR = 4
MEMORY_MARGIN_MB = 4

# Polls inside the server, which costs the copy less than a new psql each time would. The clock runs
# from the subscription's first worker until every table's rows are committed.
AWAIT_COPY = """
CREATE PROCEDURE pg_temp.await_copy(INOUT seconds float8) LANGUAGE plpgsql AS $$
DECLARE began timestamptz; asked timestamptz := clock_timestamp();
BEGIN
    WHILE EXISTS (SELECT FROM pg_subscription_rel WHERE srsubstate IN ('i', 'd')) LOOP
        IF began IS NULL AND EXISTS (SELECT FROM pg_stat_subscription WHERE pid > 0) THEN
            began := clock_timestamp();
        END IF;
        ASSERT clock_timestamp() < asked + '5 minutes', 'gave up waiting for the subscription';
        COMMIT;
        PERFORM pg_sleep(0.005);
    END LOOP;
    seconds := extract(epoch FROM clock_timestamp() - coalesce(began, asked));
END $$"""


@dataclass(frozen=True)
class Workload:
    name: str
    tables: Sequence[str]
    schema: str
    fill: str  # With {rows} for the rows of each table.
    goal: float  # Times the subscription's speed.


ACCOUNTS = Workload(
    "one table with a key",
    ["accounts"],
    "CREATE TABLE accounts(id int PRIMARY KEY, branch int, balance int, filler char(84))",
    "INSERT INTO accounts SELECT i, i / 100000, 0, '' FROM generate_series(1, {rows}) i",
    goal=2,
)
SHOPS = [f"orders_{number}" for number in range(4)]
ORDERS = Workload(
    "four tables with three indexes",
    SHOPS,
    "".join(
        f"CREATE TABLE {table}(id bigint PRIMARY KEY, token uuid UNIQUE, customer int,"
        f" total numeric(12, 2), placed timestamptz, note text); CREATE INDEX ON {table}(customer);"
        for table in SHOPS
    ),
    "".join(
        f"INSERT INTO {table} SELECT i, md5(i::text)::uuid, hashint4(i) % 50000, i / 100.0,"
        " timestamptz '2026-01-01' + i * interval '1 second', repeat(md5(i::text), 2)"
        " FROM generate_series(1, {rows}) i;"
        for table in SHOPS
    ),
    goal=1,
)


def reset_target(target: Server, workload: Workload) -> None:
    """With the records of an earlier group of the same name, a load would not be a first one."""
    drop = f"DROP TABLE IF EXISTS {', '.join(workload.tables)}"
    target.psql(drop, "DROP SCHEMA IF EXISTS lockstep CASCADE", workload.schema, "CHECKPOINT")


@dataclass(frozen=True)
class Trial:
    context: Context
    source: Server
    target: Server
    workload: Workload

    def load(self, measure: Callable[[Callable[[], Process]], float]) -> float:
        reset_target(self.target, self.workload)
        with open_scene(self.context) as scene:
            create_group(scene, GROUP, self.source.url(), self.target.url(), self.workload.tables)
            figure = measure(lambda: scene.lockstep("load", GROUP))
            expect_same_rows(self.source, self.target, self.workload.tables)
            scene.lockstep("group", "drop", GROUP).finish()
        return figure

    def subscribe(self) -> float:
        reset_target(self.target, self.workload)
        self.source.psql(f"CREATE PUBLICATION copy FOR TABLE {', '.join(self.workload.tables)}")
        create = f"CREATE SUBSCRIPTION copy CONNECTION '{self.source.url()}' PUBLICATION copy"
        seconds = float(self.target.psql(AWAIT_COPY, create, "CALL pg_temp.await_copy(0)"))
        expect_same_rows(self.source, self.target, self.workload.tables)
        self.target.psql("DROP SUBSCRIPTION copy")
        self.source.psql("DROP PUBLICATION copy")
        return seconds


def seconds_of(start: Callable[[], Process]) -> float:
    began = time.monotonic()
    start().finish()
    return time.monotonic() - began


def megabytes_of(start: Callable[[], Process]) -> float:
    return start().watch_peak_rss_mb()


@contextmanager
def open_trial(context: Context, workload: Workload, rows: int) -> Iterator[Trial]:
    with open_server(context) as source, open_server(context, NO_LAUNCH_DELAY) as target:
        fill = workload.fill.format(rows=rows // len(workload.tables))
        source.psql(workload.schema, fill, "VACUUM ANALYZE", "CHECKPOINT")
        yield Trial(context, source, target, workload)


def compare(trial: Trial, rows: int) -> Figure:
    ours, theirs = alternate_medians(
        trial.context.runs(3), lambda: trial.load(seconds_of), trial.subscribe
    )
    name = f"First copy, {trial.workload.name}"
    goal = ratio_at_least(trial.workload.goal)
    return Figure(name, "rows/s", rows / ours, rows / theirs, "subscription", goal)


def run(context: Context) -> list[Figure]:
    accounts = context.size(3_000_000, quick=20_000)
    orders = context.size(1_000_000, quick=20_000)
    with open_trial(context, ACCOUNTS, accounts) as trial:
        one = compare(trial, accounts)
        large = trial.load(megabytes_of)
    with open_trial(context, ACCOUNTS, accounts // MEMORY_DIVISOR) as trial:
        small = trial.load(megabytes_of)
    with open_trial(context, ORDERS, orders) as trial:
        four = compare(trial, orders)
    baseline = f"1/{MEMORY_DIVISOR} of the rows"
    flat = above_baseline_by_at_most(MEMORY_MARGIN_MB)
    return [one, four, Figure("Memory of load, one table", "MB peak", large, small, baseline, flat)]
