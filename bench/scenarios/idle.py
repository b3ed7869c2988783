"""The processor time of an applier that has nothing to apply."""

import time

from bench.group import GROUP, open_group
from bench.harness import Context, alternate_medians
from bench.report import Figure, under

TABLES = ("t0", "t1", "t2")
SCHEMA = "".join(f"CREATE TABLE {table}(id INTEGER PRIMARY KEY);" for table in TABLES)


def percent_of_a_core(context: Context, seconds: int, heartbeats: bool) -> float:
    """Of the busiest of three appliers."""
    with open_group(context, SCHEMA, TABLES) as group:
        appliers = group.start_appliers()
        producer = group.scene.lockstep("put", GROUP)

        def replicate(lsn: int) -> None:
            changes = ",".join(
                f'{{"op":"insert","table":"{table}","row":{{"id":{lsn}}}}}' for table in TABLES
            )
            producer.send([f'{{"lsn":{lsn},"changes":[{changes}]}}\n'])
            newest = ",".join(f"(SELECT max(id) FROM {table})" for table in TABLES)
            group.scene.wait_until(
                lambda: group.target.value(f"SELECT min({newest})") == lsn, f"LSN {lsn}"
            )

        replicate(1)
        before = [applier.cpu_seconds() for applier in appliers]
        for second in range(seconds):
            if heartbeats:
                producer.send([f'{{"lsn":{2 + second}}}\n'])
            time.sleep(1)
        used = max(applier.cpu_seconds() - start for applier, start in zip(appliers, before))
        replicate(2 + seconds)  # They were idle, not stuck.
        return 100 * used / seconds


def run(context: Context) -> list[Figure]:
    seconds = context.size(5, quick=1)
    beating, silent = alternate_medians(
        context.runs(3),
        lambda: percent_of_a_core(context, seconds, heartbeats=True),
        lambda: percent_of_a_core(context, seconds, heartbeats=False),
    )
    return [Figure("Idle applier", "% of a core", beating, silent, "no heartbeats", under(1))]
