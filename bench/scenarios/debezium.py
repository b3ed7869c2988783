"""Changes a second that put assembles from Debezium's records, on one core."""

import os
import time
from pathlib import Path

from bench.debezium_stream import CHANGES_PER_TRANSFER, COLUMNS, SCHEMA, write_transfers
from bench.group import GROUP, await_lsn, open_group
from bench.harness import Context, Scene, alternate_medians, expect_equal, open_scene
from bench.report import Figure, at_least


def seconds_on_one_core(scene: Scene, *argv: str | Path) -> float:
    start = time.monotonic()
    scene.start("taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), *argv).finish()
    return time.monotonic() - start


def measure(context: Context, transfers: int, with_schemas: bool) -> Figure:
    changes = transfers * CHANGES_PER_TRANSFER
    with open_scene(context) as scene:
        path = scene.folder / "records.jsonl"
        lsn, balances = write_transfers(path, transfers, with_schemas)

        def put() -> float:
            with open_group(context, SCHEMA, list(COLUMNS)) as group:
                seconds = seconds_on_one_core(
                    group.scene, context.binary, "put", GROUP, "--format", "debezium", path
                )
                group.start_appliers()
                await_lsn(group.scene, lsn)
                found = group.target.column("SELECT balance FROM accounts ORDER BY id")
                expect_equal("the list of balances", found, balances)
                count = group.target.value("SELECT count(*) FROM transfers")
                expect_equal("the count of transfers", count, transfers)
                return changes / seconds

        def parse() -> float:
            return changes / seconds_on_one_core(scene, context.program("plain_parse"), path)

        ours, plain = alternate_medians(context.runs(3), put, parse)
    name = f"Debezium input, schemas {'on' if with_schemas else 'off'}"
    return Figure(name, "changes/s", ours, plain, "plain JSON parse", at_least(100_000))


def run(context: Context) -> list[Figure]:
    transfers = context.size(40_000, quick=200)
    return [measure(context, transfers, with_schemas) for with_schemas in (False, True)]
