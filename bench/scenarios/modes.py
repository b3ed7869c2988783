"""Catching up with `mode=atomic`, against `mode=received` on the same backlog."""

from functools import partial

from bench import backlogs
from bench.contenders import median_result, run_lockstep
from bench.harness import Context, alternate_medians, rotate
from bench.race import open_race
from bench.report import Figure, ratio_at_least
from bench.updates import drain, open_updates

MODES = ("mode=atomic", "mode=received")
BASELINE = MODES[1]


def compare(context: Context, workload: backlogs.Workload) -> list[Figure]:
    with open_race(context, workload) as race, race.open_group() as group:
        race.write_backlog(workload.transactions)
        sides = (partial(run_lockstep, race, group, mode) for mode in MODES)
        atomic, received = map(median_result, rotate(context.runs(3), *sides))
    name, rows = f"{workload.name}, atomic", workload.rows
    rates = rows / atomic.seconds, rows / received.seconds
    cpu_us = atomic.cpu_seconds * 1e6 / rows, received.cpu_seconds * 1e6 / rows
    return [
        Figure(name, "rows/s", *rates, BASELINE, ratio_at_least(0.9)),
        Figure(f"{name}, CPU in all", "us/row", *cpu_us, BASELINE),
    ]


def run_tpcb(context: Context) -> list[Figure]:
    return compare(context, backlogs.tpcb(context))


def run_spread(context: Context) -> list[Figure]:
    return compare(context, backlogs.spread(context))


def run_insert(context: Context) -> list[Figure]:
    return compare(context, backlogs.insert(context))


def run_orders(context: Context) -> list[Figure]:
    return compare(context, backlogs.orders(context))


def run_sqlite(context: Context) -> list[Figure]:
    with open_updates(context, context.size(100_000, quick=10_000)) as updates:

        def rate(mode: str) -> float:
            return drain(context, updates, mode).rows_per_second

        rates = alternate_medians(context.runs(3), *(partial(rate, mode) for mode in MODES))
    return [Figure("SQLite target, atomic", "rows/s", *rates, BASELINE, ratio_at_least(1))]
