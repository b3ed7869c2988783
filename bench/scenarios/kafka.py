"""`put` and four appliers through one Kafka broker, against the same through SQLite queues."""

import time
from dataclasses import dataclass
from itertools import count
from statistics import median

from bench.group import GROUP, open_group
from bench.harness import Context, alternate
from bench.kafka import Broker, open_broker
from bench.report import Figure, ratio_at_least
from bench.updates import SCHEMA, TABLES, Updates, open_updates


@dataclass(frozen=True)
class Result:
    seconds: float
    applier_cpu_seconds: float
    broker_cpu_seconds: float


def measure(context: Context, updates: Updates, broker: Broker, prefix: str | None) -> Result:
    """The topics are named after `prefix`. With none, the broker idles beside SQLite queues."""
    stores = {table: broker.url(f"{prefix}.{table}") for table in TABLES if prefix}
    with open_group(context, SCHEMA, TABLES, stores=stores) as group:
        appliers = group.start_appliers()
        group.await_appliers()
        broker_before = broker.process.cpu_seconds()
        start = time.perf_counter()
        group.scene.lockstep("put", GROUP, updates.stream)
        updates.await_visible(group)
        result = Result(
            time.perf_counter() - start,
            sum(applier.cpu_seconds() for applier in appliers),
            broker.process.cpu_seconds() - broker_before,
        )
        updates.verify(group.target)
        return result


def run(context: Context) -> list[Figure]:
    with (
        open_updates(context, context.size(200_000, quick=10_000)) as updates,
        open_broker(context) as broker,
    ):
        prefixes = (f"run{number}" for number in count())
        measure(context, updates, broker, next(prefixes))  # Java compiles as it goes.
        sides = alternate(
            context.runs(5),
            lambda: measure(context, updates, broker, next(prefixes)),
            lambda: measure(context, updates, broker, None),
        )

    def medians(field: str) -> list[float]:
        return [median(getattr(result, field) for result in side) for side in sides]

    def cpu(whose: str, field: str) -> Figure:
        ours, embedded = (seconds * 1e6 / updates.rows for seconds in medians(field))
        return Figure(f"Kafka, CPU of {whose}", "us/row", ours, embedded, "SQLite queues")

    ours, embedded = (updates.rows / seconds for seconds in medians("seconds"))
    goal = ratio_at_least(0.7)
    return [
        Figure("Put and apply through Kafka", "rows/s", ours, embedded, "SQLite queues", goal),
        cpu("the appliers", "applier_cpu_seconds"),
        cpu("the broker", "broker_cpu_seconds"),
    ]
