"""Draining four full queues, against a plain loop of prepared statements."""

from bench.group import TARGET, open_target
from bench.harness import Context, median_of, play
from bench.report import Figure, ratio_at_least
from bench.updates import SCHEMA, TABLES, Drained, Updates, drain, open_updates

SIDES = ("lockstep", "loop", "whole-loop")
FULL_BATCH_ROWS = 5000 * len(TABLES)  # For a loop that runs alone.


def plain_loop(context: Context, updates: Updates, rows_per_commit: int, tables: int) -> Drained:
    """Each commit has that many rows, in that many tables."""
    with open_target(context, SCHEMA) as (scene, target):
        program = context.program("plain_loop")
        loop = scene.start(program, TARGET, updates.key_file, rows_per_commit, tables, *TABLES)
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

        sides = {
            "lockstep": appliers,
            "loop": lambda: plain_loop(context, updates, batches[-1], 1),
            "whole-loop": lambda: plain_loop(context, updates, batches[-1], len(TABLES)),
        }
        ours, plain, whole = play(context, 5, SIDES, sides)
    rate, plain_rate, whole_rate = (median_of(s, "rows_per_second") for s in (ours, plain, whole))
    name = "Draining four queues"
    per_commit = median_of(plain or ours or whole, "rows_per_commit")
    loop = f"plain C loop, {per_commit:,.0f} rows a commit"
    return [
        Figure(name, "rows/s", rate, plain_rate, f"{loop}, of one table", ratio_at_least(0.9)),
        Figure(name, "rows/s", rate, whole_rate, "the same, of whole source transactions"),
    ]
