"""What every scenario needs: scratch space, measured processes and alternating runs."""

import ctypes
import math
import os
import select
import shlex
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

RSS_POLL_SECONDS = 0.005
PATIENCE_SECONDS = 300
POLL_SECONDS = 0.005
CHECK_SECONDS = 0.5

T = TypeVar("T")
Argument = str | int | Path


class BenchError(Exception):
    """A run that cannot count: a process failed, or the target is wrong."""


def free_ports(count: int) -> list[int]:
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


@dataclass(frozen=True)
class Context:
    """Where the programs are, where the data goes, and how much of it there is."""

    binary: Path
    scratch: Path
    quick: bool
    run_count: int | None = None  # In place of each scenario's own.
    settings: Sequence[str] = ()  # KEY=VALUE, for every group.
    only: Sequence[str] = ()  # The sides and configurations to run.
    shrink: int = 1  # Divides the full sizes.

    @property
    def judged(self) -> bool:
        return not self.quick and self.shrink == 1 and not self.settings

    def chosen(self, names: Sequence[str]) -> list[str]:
        """Those that --only names, or all if it names none of them."""
        return [name for name in names if name in self.only] or list(names)

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else max(full // self.shrink, min(quick, full))

    def runs(self, full: int) -> int:
        return self.run_count or (1 if self.quick else full)

    def program(self, name: str) -> Path:
        path = self.binary.parent / "bench" / name
        if not path.is_file():
            raise BenchError(f"{path} is missing; build the target {name} beside the binary")
        return path


def peak_rss_mb(pid: int) -> float:
    """Of a live process. ru_maxrss would also count Python's pages from before exec."""
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) / 1024
    raise BenchError(f"process {pid} ended before its memory was read")


class Process:
    """A child whose standard input and output are pipes."""

    def __init__(self, argv: Sequence[Argument], folder: Path, stdin: IO[bytes] | None) -> None:
        words = [str(word) for word in argv]
        self._title = shlex.join(words)
        self._errors = tempfile.TemporaryFile(dir=folder)
        self._child = subprocess.Popen(
            words,
            cwd=folder,
            stdin=stdin or subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
        )

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def output(self) -> IO[bytes]:
        assert self._child.stdout
        return self._child.stdout

    def send(self, lines: Iterable[str]) -> None:
        assert self._child.stdin
        try:
            self._child.stdin.writelines(map(str.encode, lines))
            self._child.stdin.flush()
        except BrokenPipeError:
            self.finish()
            raise BenchError(f"{self._title} stopped reading") from None

    def errors(self) -> str:
        """What it has written to standard error so far."""
        fd = self._errors.fileno()
        return os.pread(fd, os.fstat(fd).st_size, 0).decode(errors="replace")

    def check(self) -> None:
        """Raises if it has ended in failure."""
        if code := self._child.poll():
            raise BenchError(f"{self._title} exited {code}\n{self.errors()}")

    def finish(self) -> str:
        """Closes its input, waits for it to succeed, and returns its output."""
        try:
            output, _ = self._child.communicate(timeout=PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            raise BenchError(f"{self._title} did not end") from None
        self.check()
        return output.decode()

    def stop(self) -> None:
        self._child.terminate()
        self.finish()

    def discard(self) -> None:
        self._child.kill()
        self._child.wait()
        for stream in (self._child.stdin, self._child.stdout, self._errors):
            if stream:
                with suppress(BrokenPipeError):
                    stream.close()

    def cpu_seconds(self) -> float:
        """User and system time of all its threads, finer than the ticks in /proc."""
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self._child.pid, ctypes.byref(clock)) != 0:
            raise BenchError(f"{self._title} has no CPU clock")
        return time.clock_gettime(clock.value)

    def peak_rss_mb(self) -> float:
        return peak_rss_mb(self.pid)

    def watch_peak_rss_mb(self) -> float:
        """Waits for it to succeed, and gives the last reading from before its end."""
        peak = 0.0
        with suppress(BenchError):
            while True:
                peak = self.peak_rss_mb()
                time.sleep(RSS_POLL_SECONDS)
        self.finish()
        return peak


class Scene:
    """A scratch folder and the processes started in it."""

    def __init__(self, context: Context, folder: Path) -> None:
        self.context = context
        self.folder = folder
        self.processes: list[Process] = []

    def start(self, *argv: Argument, stdin: IO[bytes] | None = None) -> Process:
        self.processes.append(Process(argv, self.folder, stdin))
        return self.processes[-1]

    def lockstep(self, *argv: Argument, stdin: IO[bytes] | None = None) -> Process:
        return self.start(self.context.binary, *argv, stdin=stdin)

    def create_group(self, name: str, *arguments: str) -> None:
        """With default settings, but for the arguments and then those of --set."""
        given = {argument.partition("=")[0] for argument in arguments}
        tried = (text for text in self.context.settings if text.partition("=")[0] not in given)
        self.lockstep("group", "create", name, *arguments, *tried).finish()

    def finish(self, process: Process) -> str:
        """Like its own `finish`, but raises as soon as another process has failed."""
        while not select.select([process.output], [], [], CHECK_SECONDS)[0]:
            for other in self.processes:
                other.check()
        return process.finish()

    def wait_until(self, condition: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            for process in self.processes:
                process.check()
            if time.monotonic() > deadline:
                raise BenchError(f"gave up waiting for {what}")
            time.sleep(POLL_SECONDS)


@contextmanager
def open_scene(context: Context) -> Iterator[Scene]:
    with tempfile.TemporaryDirectory(prefix="bench-", dir=context.scratch) as folder:
        scene = Scene(context, Path(folder))
        try:
            yield scene
        finally:
            for process in scene.processes:
                process.discard()


def alternate(
    runs: int, subject: Callable[[], T], baseline: Callable[[], T]
) -> tuple[list[T], list[T]]:
    """Runs the two in turn, subject first, so that a change in the machine falls on both."""
    pairs = [(subject(), baseline()) for _ in range(runs)]
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def rotate(runs: int, *contenders: Callable[[], T]) -> list[list[T]]:
    """Each one's results. Every round is begun by the next contender."""
    results: list[list[T]] = [[] for _ in contenders]
    for first in range(runs):
        for turn in range(len(contenders)):
            index = (first + turn) % len(contenders)
            results[index].append(contenders[index]())
    return results


def play(
    context: Context, runs: int, names: Sequence[str], sides: Mapping[str, Callable[[], T]]
) -> list[list[T]]:
    """The results of each name, in rotation. A side that --only leaves out has none."""
    chosen = context.chosen(names)
    results = dict(zip(chosen, rotate(context.runs(runs), *(sides[name] for name in chosen))))
    return [results.get(name, []) for name in names]


def median_of(results: Sequence[object], field: str) -> float:
    """NaN for a side that did not run."""
    values = [getattr(result, field) for result in results]
    return float(statistics.median(values)) if values else math.nan


def alternate_medians(
    runs: int, subject: Callable[[], float], baseline: Callable[[], float]
) -> tuple[float, float]:
    ours, theirs = alternate(runs, subject, baseline)
    return statistics.median(ours), statistics.median(theirs)


def expect_equal(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise BenchError(f"{what} is {actual!s:.200}, not {expected!s:.200}")
