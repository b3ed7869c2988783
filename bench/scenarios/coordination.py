"""What keeping in step costs as a group grows, with the control store on a server of its own."""

import json
import time
from dataclasses import dataclass
from functools import partial

from bench.group import GROUP
from bench.harness import Context, Process, Scene, expect_equal, median_of, open_scene, play
from bench.postgres import Server, open_server
from bench.report import Figure, Goal, under

SIDES = ("sync=on", "sync=off")
QUEUE_COUNTS = {"4-queues": 4, "16-queues": 16, "64-queues": 64}
RATES = {"10/s": 10, "100/s": 100}  # At the first, each transaction can be handled alone.
DELAY_GOALS = {(64, 100): under(20)}
CONNECTIONS = "max_connections=400"  # For 64 queues with all their agents.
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

    @property
    def database(self) -> str:
        return f"queues{len(self.tables)}"

    def lockstep(self, *words: str) -> Process:
        return self.scene.lockstep(*words, "--control", self.control.url(self.database))

    def create(self) -> None:
        for server in (self.control, self.target):
            server.psql(f"CREATE DATABASE {self.database}")
        schema = "".join(f"CREATE TABLE {table}(id int PRIMARY KEY);" for table in self.tables)
        self.target.psql(schema, database=self.database)
        control, target = self.control.url(self.database), self.target.url(self.database)
        self.scene.create_group(GROUP, "--control", control, "--target", target)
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
        self.lockstep("wait", GROUP, "--lsn", str(self.lsn), "--timeout", "120").finish()

    def measure(self, per_second: int, sync: str) -> Cost:
        self.lockstep("modify", GROUP, sync).finish()
        self.control.psql("TRUNCATE lockstep.applymon", database=self.database)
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
        query = f"SELECT count(*), sum(id) FROM ({rows}) t WHERE id >= {ids[0]}"
        found = self.target.psql(query, database=self.database)
        expect_equal("the target", found, f"{2 * count}|{2 * sum(ids)}")
        return Cost(float(self.control.psql(MEAN_DELAY, database=self.database)), ours, servers)

    def compare(self, per_second: int) -> list[Figure]:
        sides = {sync: partial(self.measure, per_second, sync) for sync in SIDES}
        on, off = play(self.scene.context, 3, SIDES, sides)

        def figure(name: str, field: str, goal: Goal | None = None) -> Figure:
            title = f"{len(self.tables)} queues, {per_second}/s: {name}"
            return Figure(title, "ms", median_of(on, field), median_of(off, field), SIDES[1], goal)

        delay_goal = DELAY_GOALS.get((len(self.tables), per_second))
        return [
            figure("mean mcgsync_delay", "delay_ms", delay_goal),
            figure("appliers' CPU each", "appliers_ms"),
            figure("control store's CPU each", "control_ms"),
        ]


def run(context: Context) -> list[Figure]:
    figures = []
    sizes = context.chosen(list(QUEUE_COUNTS))
    with open_server(context, CONNECTIONS) as control, open_server(context, CONNECTIONS) as target:
        for size in sizes[:1] if context.quick else sizes:
            with open_scene(context) as scene:
                tables = [f"t{number}" for number in range(QUEUE_COUNTS[size])]
                trial = Trial(scene, control, target, tables)
                trial.create()
                for rate in context.chosen(list(RATES)):
                    figures += trial.compare(RATES[rate])
    return figures
