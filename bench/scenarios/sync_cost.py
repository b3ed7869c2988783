"""What synchronization costs in throughput while the producer runs."""

import time

from bench.group import GROUP, open_group
from bench.harness import Context, alternate_medians
from bench.report import Figure, ratio_at_least
from bench.updates import SCHEMA, TABLES, Updates, open_updates


def rows_per_second(context: Context, updates: Updates, sync: str) -> float:
    with open_group(context, SCHEMA, TABLES, f"sync={sync}") as group:
        group.start_appliers()
        group.await_appliers()
        start = time.perf_counter()
        group.scene.lockstep("put", GROUP, updates.stream)
        updates.await_visible(group)
        seconds = time.perf_counter() - start
        updates.verify(group.target)
        return updates.rows / seconds


def run(context: Context) -> list[Figure]:
    with open_updates(context, context.size(200_000, quick=10_000)) as updates:
        on, off = alternate_medians(
            context.runs(7),
            lambda: rows_per_second(context, updates, "on"),
            lambda: rows_per_second(context, updates, "off"),
        )
    return [Figure("Put and apply, sync=on", "rows/s", on, off, "sync=off", ratio_at_least(0.95))]
