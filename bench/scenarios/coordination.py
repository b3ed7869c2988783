"""What keeping in step costs as a group grows, with the control store on a server of its own."""

import json
import time
from dataclasses import dataclass
from functools import partial
from statistics import median

from bench.group import GROUP
from bench.harness import Context, Process, Scene, alternate, expect_equal, open_scene
from bench.postgres import Server, open_server
from bench.report import Figure

QUEUE_COUNTS = (4, 16, 64)
LIGHT_PER_SECOND = 10  # Slow enough for each transaction to be handled alone.
BUSY_PER_SECOND = 100
SECONDS = 2
MEAN_DELAY = "SELECT sum(mcgsync_delay * trans_applied) / sum(trans_applied) FROM lockstep.applymon"


@dataclass(frozen=True)
class Cost:
    delay_ms: float
    appliers_ms: float  # Of processor time, for each transaction.
    control_ms: float


@dataclass
class Trial:
    scene: Scene
    control: Server
    target: Server
    tables: list[str]
    lsn: int = 0

    def lockstep(self, *words: str) -> Process:
        return self.scene.lockstep(*words, "--control", self.control.url())

    def create(self) -> None:
        self.target.psql("".join(f"CREATE TABLE {t}(id int PRIMARY KEY);" for t in self.tables))
        settings = ("agents=1", f"mode={self.scene.context.mode}")
        self.lockstep("group", "create", GROUP, "--target", self.target.url(), *settings).finish()
        for table in self.tables:
            where = ("--group", GROUP, "--store", f"{table}.db")
            self.lockstep("queue", "add", table, "--tables", table, *where).finish()

    def next_transaction(self) -> str:
        """Inserts into two tables in turn, so the work is the same for any number of queues."""
        self.lsn += 1
        pair = (self.tables[(self.lsn + i) % len(self.tables)] for i in range(2))
        changes = [{"op": "insert", "table": table, "row": {"id": self.lsn}} for table in pair]
        return json.dumps({"lsn": self.lsn, "changes": changes}) + "\n"

    def heartbeat(self, put: Process) -> None:
        """Returns once every applier has passed it."""
        self.lsn += 1
        put.send([json.dumps({"lsn": self.lsn}) + "\n"])
        self.await_applied()

    def await_applied(self) -> None:
        self.lockstep("wait", GROUP, "--lsn", str(self.lsn)).finish()

    def measure(self, per_second: int, sync: str) -> Cost:
        self.lockstep("modify", GROUP, f"sync={sync}").finish()
        self.control.psql("TRUNCATE lockstep.applymon")
        appliers = [self.lockstep("apply", table) for table in self.tables]
        put = self.lockstep("put", GROUP)
        self.heartbeat(put)

        def clocks() -> tuple[float, float]:
            return sum(applier.cpu_seconds() for applier in appliers), self.control.cpu_seconds()

        count = self.scene.context.size(SECONDS * per_second, quick=5)
        ids = range(self.lsn + 1, self.lsn + count + 1)
        before = clocks()
        start = time.monotonic()
        for number in range(count):
            time.sleep(max(0, start + number / per_second - time.monotonic()))
            put.send([self.next_transaction()])
        self.await_applied()
        ours, servers = (1000 * (end - first) / count for first, end in zip(before, clocks()))
        put.finish()
        for applier in appliers:
            applier.stop()  # Writes its last monitor row.

        rows = " UNION ALL ".join(f"TABLE {table}" for table in self.tables)
        found = self.target.psql(f"SELECT count(*), sum(id) FROM ({rows}) t WHERE id >= {ids[0]}")
        expect_equal("the target", found, f"{2 * count}|{2 * sum(ids)}")
        return Cost(float(self.control.psql(MEAN_DELAY)), ours, servers)

    def compare(self, per_second: int, names: dict[str, str]) -> list[Figure]:
        measure = partial(self.measure, per_second)
        runs = self.scene.context.runs(3)
        sides = alternate(runs, partial(measure, "on"), partial(measure, "off"))
        figures = []
        for field, name in names.items():
            on, off = (median(getattr(cost, field) for cost in side) for side in sides)
            title = f"{len(self.tables)} queues, {per_second}/s: {name}"
            figures.append(Figure(title, "ms", on, off, "sync=off"))
        return figures


def run(context: Context) -> list[Figure]:
    delay = {"delay_ms": "mean mcgsync_delay"}
    cpu = {"appliers_ms": "appliers' CPU each", "control_ms": "control store's CPU each"}
    figures = []
    for queues in QUEUE_COUNTS[: context.size(len(QUEUE_COUNTS), quick=1)]:
        with open_server(context) as control, open_server(context) as target:
            with open_scene(context) as scene:
                trial = Trial(scene, control, target, [f"t{number}" for number in range(queues)])
                trial.create()
                figures += trial.compare(LIGHT_PER_SECOND, delay | cpu)
                figures += trial.compare(BUSY_PER_SECOND, delay)
    return figures
