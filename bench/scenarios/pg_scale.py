"""Whether the time for a row, and memory, stay the same with more backlog or more queues."""

from functools import partial

from bench import backlogs
from bench.contenders import median_result, run_lockstep
from bench.harness import Context, alternate
from bench.race import open_race
from bench.report import FLAT_MEMORY, Figure, ratio_at_most

GROWTH = 10
TOLERANCE = ratio_at_most(1.2)


def run_backlog(context: Context) -> list[Figure]:
    workload = backlogs.tpcb(context)
    results = []
    with open_race(context, workload) as race, race.open_group() as group:
        for more in (1, GROWTH - 1):
            race.write_backlog(more * workload.transactions)
            runs = [run_lockstep(race, group) for _ in range(context.runs(3))]
            results.append(median_result(runs))
    short, long = results
    name, baseline = f"tpcb, {GROWTH} times the backlog", "the usual backlog"
    row_us = long.seconds * 1e6 / (GROWTH * workload.rows), short.seconds * 1e6 / workload.rows
    return [
        Figure(name, "us/row", *row_us, baseline, TOLERANCE),
        Figure(f"{name}, memory", "MB peak", long.peak_mb, short.peak_mb, baseline, FLAT_MEMORY),
    ]


def run_queues(context: Context) -> list[Figure]:
    workload = backlogs.spread(context, table_count=16)
    with (
        open_race(context, workload) as race,
        race.open_group(16) as sixteen,
        race.open_group(4) as four,
    ):
        race.write_backlog(workload.transactions)
        sides = (partial(run_lockstep, race, group) for group in (sixteen, four))
        many, few = map(median_result, alternate(context.runs(3), *sides))
    name, baseline = "spread over 16 tables, 16 queues", "4 queues"
    ours, theirs = (side.seconds * 1e6 / workload.rows for side in (many, few))
    return [
        Figure(name, "us/row", ours, theirs, baseline, TOLERANCE),
        Figure(f"{name}, memory a queue", "MB peak", many.peak_mb / 16, few.peak_mb / 4, baseline),
    ]
