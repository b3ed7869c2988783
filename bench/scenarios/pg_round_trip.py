"""Catching up on a distant target, against the same proxy with no delay."""

from bench import backlogs
from bench.contenders import run_lockstep
from bench.harness import Context, alternate_medians, open_scene
from bench.race import DATABASE, open_race
from bench.report import Figure, ratio_at_least

ROUND_TRIP_MS = 10


def run(context: Context) -> list[Figure]:
    workload = backlogs.tpcb(context)
    with open_race(context, workload) as race, race.open_group() as group:
        race.write_backlog(workload.transactions)

        def rate(round_trip_ms: int) -> float:
            with open_scene(context) as scene:
                proxy = scene.start(context.program("delay_proxy"), race.target.port, round_trip_ms)
                url = race.target.url(DATABASE, port=int(proxy.output.readline()))
                return workload.rows / run_lockstep(race, group, f"target={url}").seconds

        far, near = alternate_medians(context.runs(3), lambda: rate(ROUND_TRIP_MS), lambda: rate(0))
    name = f"tpcb, {ROUND_TRIP_MS} ms of round trip"
    return [Figure(name, "rows/s", far, near, "no delay", ratio_at_least(0.5))]
