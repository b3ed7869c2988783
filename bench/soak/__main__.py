"""Replicates pgbench between two PostgreSQL servers while an operator's commands come and go."""

import argparse
import http.client
import itertools
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Event
from urllib.parse import urlsplit

from bench.harness import PATIENCE_SECONDS, BenchError, Context, Process, Scene, open_scene
from bench.postgres import (
    Server,
    children_of,
    create_group,
    expect_same_rows,
    open_server,
    open_session,
    program,
    run,
)
from bench.report import format_markdown, format_number
from bench.soak import gauges
from bench.soak.flatness import Gauge, trend_of

GROUP = "soak"
TABLES = [f"pgbench_{name}" for name in ("accounts", "branches", "history", "tellers")]
SAMPLE_SECONDS = 3
COMMAND_SECONDS = 6
STALLS = 3
STALL_SECONDS = 0.7  # Below lock_timeout_ms.
MIN_MINUTES = 4  # The WAL files take a minute to reach their size.

Samples = dict[Gauge, list[float]]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/soak",
        description=__doc__,
        epilog="Exits 1 if anything grows after warm-up, or the target ends up wrong.",
    )
    parser.add_argument("--minutes", type=float, default=30, metavar="N", help="default: 30")
    parser.add_argument(
        "--rate", type=int, default=20, metavar="N", help="transactions a second; default: 20"
    )
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="a setting for the group"
    )
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not MIN_MINUTES <= arguments.minutes <= 1e6:
        parser.error(f"--minutes: give {MIN_MINUTES} or more")
    if arguments.rate < 1:
        parser.error("--rate: give a number above zero")
    return arguments


def commands() -> Iterator[Sequence[str]]:
    for limit_mb in itertools.cycle((32, 64)):
        yield "status", GROUP, "--json"
        yield "modify", GROUP, f"memory_limit_mb={limit_mb}"
        yield "snapshot", GROUP, "--", "true"
        yield "modify", TABLES[0], "pause"
        yield "modify", TABLES[0], "resume"
        yield "verify", GROUP


def operate(scene: Scene, done: Event) -> int:
    """Returns how many commands it ran. Each must succeed, and the last leaves nothing paused."""
    count = 0
    for command in commands():
        if done.wait(COMMAND_SECONDS) and "resume" not in command:
            break
        run(scene.context.binary, *command, cwd=scene.folder, timeout=PATIENCE_SECONDS)
        count += 1
    return count


def scrape(address: str) -> None:
    for route in ("/metrics", "/status.json"):
        with closing(http.client.HTTPConnection(address, timeout=60)) as connection:
            connection.request("GET", route)
            response = connection.getresponse()
            if TABLES[0].encode() not in response.read() or response.status != 200:
                raise BenchError(f"{route} gave {response.status}, and must list the queues")


def name_children(supervisor: Process) -> dict[str, int]:
    def name(pid: int) -> str:
        words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
        return " ".join(word for word in words if word in ("apply", "capture", *TABLES))

    return dict(sorted((name(pid), pid) for pid in children_of(supervisor.pid)))


def start_every_agent(scene: Scene, target: Server) -> None:
    """An agent starts when the others are busy. After a late stall, that would pass for growth."""
    for _ in range(STALLS):
        scene.lockstep("wait", GROUP, "--timeout", PATIENCE_SECONDS).finish()
        target.psql(f"BEGIN; LOCK {TABLES[0]}; SELECT pg_sleep({STALL_SECONDS}); COMMIT")


def watch(scene: Scene, source: Server, target: Server, seconds: float, rate: int) -> Samples:
    """Starts the group, loads it for that long, and lets it catch up."""
    supervisor = scene.lockstep("run", GROUP)
    server = scene.lockstep("serve", "--listen", "127.0.0.1:0")
    address = urlsplit(server.output.readline().decode()).netloc
    scene.wait_until(lambda: len(name_children(supervisor).keys() - {""}) > len(TABLES), "run")
    processes = {"run": supervisor.pid, **name_children(supervisor), "serve": server.pid}
    pace = ("--no-vacuum", "--client=2", f"--rate={rate}", f"--time={seconds:.0f}")
    load = scene.start(program("pgbench"), *pace, source.url())
    deadline = time.monotonic() + seconds
    start_every_agent(scene, target)
    samples: Samples = defaultdict(list)
    done = Event()
    with (
        open_session(source, "postgres") as at_source,
        open_session(target, "postgres") as at_target,
        closing(gauges.open_control(scene.folder)) as control,
        ThreadPoolExecutor() as threads,
    ):
        operator = threads.submit(operate, scene, done)
        try:
            while time.monotonic() < deadline and not operator.done():
                time.sleep(SAMPLE_SECONDS)
                for process in (supervisor, server, load):
                    process.check()
                scrape(address)
                gauges.age_rows(control)
                for gauge, value in itertools.chain(
                    *itertools.starmap(gauges.read_process, processes.items()),
                    gauges.read_files(scene.folder),
                    gauges.read_servers(at_source, at_target),
                    gauges.read_tables(control),
                ):
                    samples[gauge].append(value)
        finally:
            done.set()
        command_count = operator.result()
    load.finish()
    scene.lockstep("wait", GROUP, "--timeout", PATIENCE_SECONDS).finish()
    server.stop()
    supervisor.stop()
    count = int(source.psql("SELECT count(*) FROM pgbench_history"))
    print(f"{count:,} transactions in {seconds:.0f} s, and {command_count} commands")
    if count < rate * seconds / 2:
        raise BenchError(f"the source ran at less than half of {rate} transactions a second")
    return samples


def report(samples: Samples) -> list[str]:
    """Prints all that was ever above zero, and returns the names of what grew."""
    trends = {gauge: trend_of(gauge, values) for gauge, values in samples.items()}
    rows = [["Gauge", "Unit", "Early", "Late", "Peak", "May grow", "Result"]]
    for gauge, trend in trends.items():
        figures = map(format_number, (trend.early, trend.late, trend.peak, trend.allowed))
        if trend.peak > 0:
            rows.append([gauge.name, gauge.unit, *figures, "flat" if trend.is_flat else "GREW"])
    print(f"\n{format_markdown(rows)}\n")
    return [gauge.name for gauge, trend in trends.items() if not trend.is_flat]


def soak(context: Context, seconds: float, rate: int) -> None:
    with (
        open_server(context) as source,
        open_server(context) as target,
        open_scene(context) as scene,
    ):
        source.pgbench("--initialize", "--quiet")
        source.psql("ALTER TABLE pgbench_history REPLICA IDENTITY FULL")
        settings = ("monitor_interval_ms=1000", *context.settings)
        create_group(scene, GROUP, source.url(), target.url(), TABLES, *settings)
        scene.lockstep("load", GROUP).finish()
        grown = report(watch(scene, source, target, seconds, rate))
        expect_same_rows(source, target, TABLES)
        print("The target equals the source.")
    if grown:
        raise BenchError(f"these grew: {', '.join(grown)}")


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    build = arguments.build.resolve()
    context = Context(build / "lockstep", build, quick=False, settings=arguments.set)
    try:
        soak(context, arguments.minutes * 60, arguments.rate)
    except BenchError as error:
        print(f"soak: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


if __name__ == "__main__":
    sys.exit(main())
