"""What keeping in step costs as a group grows, with the control store on a server of its own."""

import json
import time
from dataclasses import dataclass
from functools import partial
from statistics import median

from bench.group import GROUP
from bench.harness import Context, Process, alternate, expect_equal, open_scene
from bench.postgres import Server, open_server
from bench.report import Figure

PER_SECOND = 100
QUEUE_COUNTS = (4, 16, 64)
MEANS = (
    "SELECT sum(mcgsync_delay * trans_applied) / sum(trans_applied),"
    " sum(end2end_latency * trans_applied) / sum(trans_applied) FROM lockstep.applymon"
)


@dataclass(frozen=True)
class Cost:
    mcgsync_delay_ms: float
    end2end_ms: float
    appliers_percent: float
    control_percent: float


def transaction(number: int, tables: list[str]) -> str:
    """Inserts into two tables in turn, so the work is the same however many queues there are."""
    changes = [
        {"op": "insert", "table": tables[(number + i) % len(tables)], "row": {"id": number}}
        for i in range(2)
    ]
    return json.dumps({"lsn": number, "changes": changes}) + "\n"


def feed(put: Process, tables: list[str], count: int) -> None:
    start = time.monotonic()
    for number in range(1, count + 1):
        time.sleep(max(0, start + number / PER_SECOND - time.monotonic()))
        put.send([transaction(number, tables)])
    put.finish()


def measure(context: Context, control: Server, target: Server, queues: int, sync: str) -> Cost:
    tables = [f"t{number}" for number in range(queues)]
    count = context.size(4 * PER_SECOND, quick=PER_SECOND // 2)
    target.psql("".join(f"CREATE TABLE {table}(id int PRIMARY KEY);" for table in tables))
    with open_scene(context) as scene:

        def lockstep(*words: str) -> Process:
            return scene.lockstep(*words, "--control", control.url())

        settings = ("agents=1", f"sync={sync}")
        lockstep("group", "create", GROUP, "--target", target.url(), *settings).finish()
        declared = {table: {"store": f"{table}.db", "tables": [table]} for table in tables}
        config = json.loads(lockstep("config", "export").finish())
        config["groups"][GROUP]["queues"] = declared
        (scene.folder / "config.json").write_text(json.dumps(config))
        lockstep("config", "import", "config.json").finish()
        appliers = [lockstep("apply", table) for table in tables]
        connected = "SELECT count(*) FROM pg_stat_activity WHERE application_name ^@ 'lockstep'"
        scene.wait_until(lambda: target.psql(connected) == str(queues), "the appliers to start")

        def clocks() -> tuple[float, float, float]:
            used = sum(applier.cpu_seconds() for applier in appliers)
            return time.monotonic(), used, control.cpu_seconds()

        before = clocks()
        feed(lockstep("put", GROUP), tables, count)
        lockstep("wait", GROUP, "--lsn", str(count)).finish()
        seconds, ours, servers = (end - start for start, end in zip(before, clocks()))
        for applier in appliers:
            applier.stop()  # Writes its last monitor row.

    rows = " UNION ALL ".join(f"TABLE {table}" for table in tables)
    found = target.psql(f"SELECT count(*), sum(id) FROM ({rows}) every")
    expect_equal("the target", found, f"{2 * count}|{count * (count + 1)}")
    delay_ms, end2end_ms = map(float, control.psql(MEANS).split("|"))
    control.psql("DROP SCHEMA lockstep CASCADE")
    target.psql("DROP SCHEMA lockstep CASCADE", f"DROP TABLE {', '.join(tables)}")
    return Cost(delay_ms, end2end_ms, 100 * ours / seconds, 100 * servers / seconds)


def run(context: Context) -> list[Figure]:
    fields = (
        ("mean mcgsync_delay", "ms", "mcgsync_delay_ms"),
        ("put to commit, mean", "ms", "end2end_ms"),
        ("appliers", "% of a core", "appliers_percent"),
        ("control store", "% of a core", "control_percent"),
    )
    figures = []
    with open_server(context) as control, open_server(context) as target:
        for queues in QUEUE_COUNTS[: context.size(len(QUEUE_COUNTS), quick=1)]:
            trial = partial(measure, context, control, target, queues)
            sides = alternate(context.runs(3), partial(trial, "on"), partial(trial, "off"))
            for name, unit, field in fields:
                on, off = (median(getattr(cost, field) for cost in side) for side in sides)
                figures.append(Figure(f"{queues} queues: {name}", unit, on, off, "sync=off"))
    return figures
