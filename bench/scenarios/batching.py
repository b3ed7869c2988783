"""Batched target commits against one commit for each transaction."""

from bench.harness import Context, alternate_medians
from bench.report import Figure
from bench.updates import drain, open_updates


def run(context: Context) -> list[Figure]:
    with open_updates(context, context.size(5_000, quick=200)) as updates:
        batched, single = alternate_medians(
            context.runs(3),
            lambda: drain(context, updates).rows_per_second,
            lambda: drain(context, updates, "batch_transactions=1").rows_per_second,
        )
    return [Figure("Batched commits", "rows/s", batched, single, "batch_transactions=1")]
