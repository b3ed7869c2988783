"""Latency at 1,000 transactions a second, with one of three queues idle."""

from dataclasses import dataclass
from statistics import mean, median, quantiles

from bench.group import GROUP, TARGET, open_group
from bench.harness import Context, alternate, expect_equal
from bench.report import Figure, Goal, above_baseline_by_at_most, under

PER_SECOND = 1000
BUSY = ("t0", "t1")
TABLES = (*BUSY, "quiet")
SCHEMA = "".join(f"CREATE TABLE {table}(id INTEGER PRIMARY KEY);" for table in TABLES)
LATENCY_FILE = "latency_us.txt"


@dataclass(frozen=True)
class Latency:
    mcgsync_delay_ms: float
    visible_mean_ms: float
    visible_p99_ms: float


def measure(context: Context, count: int, sync: str) -> Latency:
    with open_group(context, SCHEMA, TABLES, f"sync={sync}") as group:
        appliers = group.start_appliers()
        group.await_appliers()
        probe = group.scene.start(
            context.program("paced_probe"), TARGET, LATENCY_FILE, count, PER_SECOND, *BUSY
        )
        group.scene.lockstep("put", GROUP, stdin=probe.output).finish()
        probe.finish()
        for applier in appliers:
            applier.stop()  # Writes its last monitor row.

        for table in BUSY:
            ids = group.target.column(f"SELECT id FROM {table} ORDER BY id")
            expect_equal(table, ids, list(range(1, count + 1)))
        monitored = group.control_value("SELECT sum(trans_applied) FROM applymon")
        expect_equal("the count in applymon", monitored, count * len(BUSY))
        delay_ms = group.control_value(
            "SELECT sum(mcgsync_delay * trans_applied) / sum(trans_applied) FROM applymon"
        )
        visible = [int(us) / 1000 for us in (group.scene.folder / LATENCY_FILE).read_text().split()]
        return Latency(delay_ms, mean(visible), quantiles(visible, n=100)[-1])


def run(context: Context) -> list[Figure]:
    count = context.size(3 * PER_SECOND, quick=PER_SECOND // 2)
    on, off = alternate(
        context.runs(5),
        lambda: measure(context, count, "on"),
        lambda: measure(context, count, "off"),
    )

    def figure(name: str, field: str, goal: Goal | None = None) -> Figure:
        ours, theirs = (median(getattr(one, field) for one in side) for side in (on, off))
        return Figure(name, "ms", ours, theirs, "sync=off", goal)

    return [
        figure("Mean mcgsync_delay", "mcgsync_delay_ms", under(5)),
        figure("Put to visible, mean", "visible_mean_ms", above_baseline_by_at_most(5)),
        figure("Put to visible, p99", "visible_p99_ms"),
    ]
