"""`failover` with a million transactions in the queues, against a plain catch-up from them."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import backlogs
from bench.contenders import run_failover, run_lockstep
from bench.group import GROUP, await_lsn, open_group
from bench.harness import Context, Process, Scene, expect_equal, median_of, open_scene, play
from bench.race import open_race
from bench.report import FLAT_MEMORY, Figure, ratio_at_most

SIDES = ("failover", "catch-up")
GOAL = ratio_at_most(1.2)
GROWTH = 10
TABLES = [f"t{number}" for number in range(4)]
SCHEMA = "".join(f"CREATE TABLE {t}(id INTEGER PRIMARY KEY, note TEXT NOT NULL);" for t in TABLES)


def start_appliers(scene: Scene) -> Sequence[Process]:
    return [scene.lockstep("run", GROUP, "--no-capture")]


def run_postgres(context: Context) -> list[Figure]:
    workload = backlogs.single_rows(context)
    with open_race(context, workload) as race, race.open_group() as empty:
        race.write_backlog(workload.transactions)
        with race.open_captured(empty) as group:
            sides = {
                "failover": partial(run_failover, race, group),
                "catch-up": partial(run_lockstep, race, group, start=start_appliers),
            }
            ours, plain = (median_of(side, "seconds") for side in play(context, 3, SIDES, sides))
    name = f"Failover of {workload.transactions:,} into PostgreSQL"
    return [Figure(name, "s", ours, plain, "plain catch-up", GOAL)]


@dataclass(frozen=True)
class Stream:
    path: Path
    count: int


@dataclass(frozen=True)
class Result:
    seconds: float
    put_mb: float
    failover_mb: float


@contextmanager
def open_stream(context: Context, count: int) -> Iterator[Stream]:
    """Each transaction inserts one row, into the tables in turn."""
    with open_scene(context) as scene:
        path = scene.folder / "inserts.jsonl"
        with path.open("w") as file:
            file.writelines(
                f'{{"lsn":{lsn},"changes":[{{"op":"insert","table":"{TABLES[lsn % len(TABLES)]}",'
                f'"row":{{"id":{lsn},"note":"something happened at {lsn}"}}}}]}}\n'
                for lsn in range(1, count + 1)
            )
        yield Stream(path, count)


def empty_queues(context: Context, stream: Stream, by_failover: bool) -> Result:
    with open_group(context, SCHEMA, TABLES) as group:
        scene = group.scene
        put_mb = scene.lockstep("put", GROUP, stream.path).watch_peak_rss_mb()
        failover_mb = 0.0
        began = time.monotonic()
        if by_failover:
            failover_mb = scene.lockstep("failover", GROUP).watch_peak_rss_mb()
        else:
            scene.lockstep("run", GROUP)
            await_lsn(scene, stream.count)
        seconds = time.monotonic() - began
        right = "+".join(
            f"(SELECT count(*) FROM {table} WHERE note = 'something happened at ' || id)"
            for table in TABLES
        )
        expect_equal("the count of right rows", group.target.value(f"SELECT {right}"), stream.count)
        return Result(seconds, put_mb, failover_mb)


def run_sqlite(context: Context) -> list[Figure]:
    count = context.size(1_000_000, quick=10_000)
    with open_stream(context, count) as long, open_stream(context, count // GROWTH) as short:
        sides = {
            "failover": partial(empty_queues, context, long, True),
            "catch-up": partial(empty_queues, context, long, False),
        }
        ours, plain = play(context, 3, SIDES, sides)
        small = [empty_queues(context, short, True) for _ in ours]

    def memory(command: str) -> Figure:
        sizes = median_of(ours, f"{command}_mb"), median_of(small, f"{command}_mb")
        name = f"Memory of {command}, {count:,} into SQLite"
        return Figure(name, "MB peak", *sizes, f"1/{GROWTH} of the backlog", FLAT_MEMORY)

    seconds = median_of(ours, "seconds"), median_of(plain, "seconds")
    return [
        Figure(f"Failover of {count:,} into SQLite", "s", *seconds, "plain catch-up", GOAL),
        memory("put"),
        memory("failover"),
    ]
