"""Catching up between PostgreSQL servers, against a subscription and physical replay."""

from contextlib import ExitStack
from functools import partial

from bench import backlogs
from bench.contenders import Result, median_result, run_lockstep, run_standby, run_subscription
from bench.harness import Context, play
from bench.postgres import open_backup
from bench.race import open_race
from bench.report import Figure, Goal, ratio_at_least, ratio_at_most

SIDES = ("lockstep", "subscription", "physical")


def measure(context: Context, workload: backlogs.Workload) -> list[Result]:
    with open_race(context, workload) as race, race.open_group() as group, ExitStack() as stack:
        sides = {
            "lockstep": partial(run_lockstep, race, group),
            "subscription": partial(run_subscription, race, group),
        }
        if "physical" in context.chosen(SIDES):
            backup = stack.enter_context(open_backup(context, race.source))
            sides["physical"] = partial(run_standby, race, group.scene, backup)
        race.write_backlog(workload.transactions)
        results = play(context, 3, SIDES, sides)
    return [median_result(side) for side in results]


def compare(context: Context, workload: backlogs.Workload, ratio: float) -> list[Figure]:
    ours, theirs, limit = measure(context, workload)
    name, rows = workload.name, workload.rows

    def cpu(part: str, field: str, goal: Goal | None = None) -> Figure:
        value, baseline = (getattr(side, field) * 1e6 / rows for side in (ours, theirs))
        return Figure(f"{name}, CPU {part}", "us/row", value, baseline, "subscription", goal)

    rate = rows / ours.seconds
    return [
        Figure(name, "rows/s", rate, rows / theirs.seconds, "subscription", ratio_at_least(ratio)),
        Figure(name, "rows/s", rate, rows / limit.seconds, "physical replay"),
        cpu("of the source", "source_cpu_seconds", ratio_at_most(1)),
        cpu("of Lockstep", "own_cpu_seconds"),
        cpu("of the target", "target_cpu_seconds"),
        cpu("in all", "cpu_seconds"),
    ]


def run_tpcb(context: Context) -> list[Figure]:
    return compare(context, backlogs.tpcb(context), 2.5)


def run_spread(context: Context) -> list[Figure]:
    return compare(context, backlogs.spread(context), 2.2)


def run_insert(context: Context) -> list[Figure]:
    return compare(context, backlogs.insert(context), 2)


def run_orders(context: Context) -> list[Figure]:
    return compare(context, backlogs.orders(context), 2)
