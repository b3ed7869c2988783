"""Draining four full queues, against a plain loop of prepared statements."""

from bench.group import TARGET, open_target
from bench.harness import Context, median_of, play
from bench.report import Figure, ratio_at_least
from bench.updates import SCHEMA, TABLES, Drained, Updates, drain, open_updates

SIDES = ("lockstep", "loop")
FULL_BATCH_ROWS = 5000 * len(TABLES)  # For a loop that runs alone.


def plain_loop(context: Context, updates: Updates, rows_per_commit: int) -> Drained:
    with open_target(context, SCHEMA) as (scene, target):
        program = context.program("plain_loop")
        loop = scene.start(program, TARGET, updates.key_file, rows_per_commit, *TABLES)
        seconds = float(loop.finish())
        updates.verify(target)
        return Drained(updates.rows / seconds, rows_per_commit)


def run(context: Context) -> list[Figure]:
    batches = [FULL_BATCH_ROWS]
    with open_updates(context, context.size(250_000, quick=10_000)) as updates:

        def appliers() -> Drained:
            drained = drain(context, updates)
            batches.append(round(drained.rows_per_commit))
            return drained

        sides = {"lockstep": appliers, "loop": lambda: plain_loop(context, updates, batches[-1])}
        ours, plain = play(context, 5, SIDES, sides)
    rates = median_of(ours, "rows_per_second"), median_of(plain, "rows_per_second")
    baseline = f"plain C loop, {median_of(plain or ours, 'rows_per_commit'):,.0f} rows a commit"
    return [Figure("Draining four queues", "rows/s", *rates, baseline, ratio_at_least(0.9))]
