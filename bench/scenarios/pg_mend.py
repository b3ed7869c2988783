"""Mending a lost slot by comparison, against loading the same table."""

import time
from statistics import median

from bench.group import GROUP
from bench.harness import Context, open_scene
from bench.postgres import Server, create_group, expect_same_rows, open_server
from bench.report import Figure, ratio_at_most
from bench.scenarios.pg_load import ACCOUNTS, reset_target

LOSE_SLOT = "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots"
CHANGE = "UPDATE accounts SET balance = balance + 1 WHERE hashint4(id) % 1000 = 0"


def trial(context: Context, source: Server, target: Server) -> tuple[float, float]:
    """The seconds of a load, and of the repair that follows it."""
    reset_target(target, ACCOUNTS)
    with open_scene(context) as scene:

        def timed(*command: str) -> float:
            began = time.monotonic()
            scene.lockstep(*command).finish()
            return time.monotonic() - began

        create_group(scene, GROUP, source.url(), target.url(), ACCOUNTS.tables)
        loading = timed("load", GROUP)
        source.psql(LOSE_SLOT, CHANGE, "CHECKPOINT")
        target.psql("VACUUM ANALYZE accounts", "CHECKPOINT")
        mending = timed("verify", GROUP, "--repair")
        expect_same_rows(source, target, ACCOUNTS.tables)
        scene.lockstep("group", "drop", GROUP).finish()
    return loading, mending


def run(context: Context) -> list[Figure]:
    fill = ACCOUNTS.fill.format(rows=context.size(5_000_000, quick=20_000))
    with open_server(context) as source, open_server(context) as target:
        source.psql(ACCOUNTS.schema, fill, "VACUUM ANALYZE", "CHECKPOINT")
        trials = [trial(context, source, target) for _ in range(context.runs(3))]
    loading = median(seconds for seconds, _ in trials)
    mending = median(seconds for _, seconds in trials)
    return [Figure("Mending 0.1% of a table", "s", mending, loading, "load", ratio_at_most(0.5))]
