"""Catching up on a backlog between PostgreSQL servers, against built-in subscriptions."""

from functools import partial

from bench import backlogs
from bench.harness import Context, rotate
from bench.race import median_result, open_race
from bench.report import Figure, ratio_at_least


def compare(context: Context, workload: backlogs.Workload, ratio: float) -> list[Figure]:
    with open_race(context, workload) as race, race.open_group() as group:
        race.write_backlog(workload.transactions)
        results = rotate(
            context.runs(3),
            partial(race.run_lockstep, group),
            partial(race.run_subscriptions, group, ["whole"]),
            partial(race.run_subscriptions, group, workload.tables),
        )
    ours, one, four = map(median_result, results)
    sides = [(one, "one subscription"), (four, "four subscriptions")]
    (best, rival), (other, other_name) = sorted(sides, key=lambda side: side[0].seconds)
    name, rows = workload.name, workload.rows

    def cpu(part: str, field: str) -> Figure:
        value, baseline = (getattr(side, field) * 1e6 / rows for side in (ours, best))
        return Figure(f"{name}, CPU {part}", "us/row", value, baseline, rival)

    rate = rows / ours.seconds
    return [
        Figure(name, "rows/s", rate, rows / best.seconds, rival, ratio_at_least(ratio)),
        Figure(name, "rows/s", rate, rows / other.seconds, other_name),
        cpu("in all", "cpu_seconds"),
        cpu("of Lockstep", "own_cpu_seconds"),
        cpu("of the source", "source_cpu_seconds"),
        cpu("of the target", "target_cpu_seconds"),
        Figure(f"{name}, memory", "MB peak", ours.peak_mb, best.peak_mb, rival),
    ]


def run_tpcb(context: Context) -> list[Figure]:
    return compare(context, backlogs.tpcb(context), 2)


def run_spread(context: Context) -> list[Figure]:
    return compare(context, backlogs.spread(context), 1.5)


def run_insert(context: Context) -> list[Figure]:
    return compare(context, backlogs.insert(context), 1.5)
