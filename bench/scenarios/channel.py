"""Feeding over a channel, near and far, against a producer that runs beside its queues."""

import os
import secrets
import time
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from urllib.parse import urlsplit

from bench import backlogs
from bench.contenders import run_lockstep
from bench.group import GROUP, open_group
from bench.harness import Context, Process, Scene, rotate
from bench.race import open_race
from bench.report import Figure, ratio_at_least
from bench.updates import SCHEMA, TABLES, open_updates

ROUND_TRIPS_MS = (0, 50)


def open_channel(scene: Scene, round_trip_ms: int) -> tuple[Process, Sequence[str]]:
    """Starts serve behind the proxy, and returns it with a producer's options."""
    os.environ["no_proxy"] = "127.0.0.1"
    (scene.folder / "token").write_text(secrets.token_hex(32))
    serve = scene.lockstep("serve", "--listen", "127.0.0.1:0", "--channel-token-file", "token")
    port = urlsplit(serve.output.readline().decode()).port or 0
    proxy = scene.start(scene.context.program("delay_proxy"), port, round_trip_ms)
    url = f"http://127.0.0.1:{int(proxy.output.readline())}"
    return serve, ("--to", url, "--token-file", "token")


def compare(context: Context, name: str, rate: Callable[[int | None], float]) -> list[Figure]:
    """`rate` takes the round trip, or None for no channel."""
    contenders = (partial(rate, round_trip_ms) for round_trip_ms in (None, *ROUND_TRIPS_MS))
    embedded, *rates = (median(runs) for runs in rotate(context.runs(3), *contenders))
    goal = ratio_at_least(0.7)
    return [
        Figure(f"{name}, channel of {ms} ms", "rows/s", value, embedded, "embedded", goal)
        for ms, value in zip(ROUND_TRIPS_MS, rates)
    ]


def run_capture(context: Context) -> list[Figure]:
    workload = backlogs.tpcb(context)
    transactions = 4 * workload.transactions
    with open_race(context, workload) as race, race.open_group() as group:
        race.write_backlog(transactions)

        def start_sites(round_trip_ms: int, scene: Scene) -> list[Process]:
            serve, to = open_channel(scene, round_trip_ms)
            capture = scene.lockstep("capture", GROUP, *to, "--source", race.source.url())
            return [capture, serve, scene.lockstep("run", GROUP, "--no-capture")]

        def rate(round_trip_ms: int | None) -> float:
            if round_trip_ms is None:
                result = run_lockstep(race, group)
            else:
                result = run_lockstep(race, group, start=partial(start_sites, round_trip_ms))
            return transactions * workload.rows_each / result.seconds

        return compare(context, "tpcb", rate)


def run_put(context: Context) -> list[Figure]:
    with open_updates(context, context.size(300_000, quick=5_000)) as updates:

        def rate(round_trip_ms: int | None) -> float:
            with open_group(context, SCHEMA, TABLES) as group:
                to = () if round_trip_ms is None else open_channel(group.scene, round_trip_ms)[1]
                group.start_appliers()
                group.await_appliers()
                began = time.perf_counter()
                put = group.scene.lockstep("put", GROUP, updates.stream, *to)
                updates.await_visible(group)
                seconds = time.perf_counter() - began
                put.finish()
                updates.verify(group.target)
                return updates.rows / seconds

        return compare(context, "put and apply", rate)
