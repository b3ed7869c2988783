"""Three appliers drain full queues, against a plain loop of prepared statements."""

from statistics import median

from bench.group import TARGET, open_target
from bench.harness import Context, alternate_medians
from bench.report import Figure, ratio_at_least
from bench.updates import SCHEMA, TABLES, Updates, drain, open_updates


def plain_loop(context: Context, updates: Updates, rows_per_commit: int) -> float:
    with open_target(context, SCHEMA) as (scene, target):
        program = context.program("plain_loop")
        loop = scene.start(program, TARGET, updates.key_file, rows_per_commit, *TABLES)
        seconds = float(loop.finish())
        updates.verify(target)
        return updates.rows / seconds


def run(context: Context) -> list[Figure]:
    batches: list[int] = []
    with open_updates(context, context.size(300_000, quick=10_000)) as updates:

        def appliers() -> float:
            drained = drain(context, updates)
            batches.append(round(drained.rows_per_commit))
            return drained.rows_per_second

        ours, plain = alternate_medians(
            context.runs(5), appliers, lambda: plain_loop(context, updates, batches[-1])
        )
    baseline = f"plain C loop, {median(batches):,.0f} rows a commit"
    return [Figure("Draining three queues", "rows/s", ours, plain, baseline, ratio_at_least(0.7))]
