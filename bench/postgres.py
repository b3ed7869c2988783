"""Throw-away PostgreSQL servers on loopback, which flush every commit as real ones do."""

import os
import pwd
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from bench.harness import (
    PATIENCE_SECONDS,
    Argument,
    BenchError,
    Context,
    Process,
    Scene,
    free_ports,
    expect_equal,
)

# Everything else, fsync, full_page_writes and synchronous_commit included, is the default.
SETTINGS = (
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "wal_level=logical",
    "shared_buffers=256MB",
    "max_wal_size=4GB",
)
# The launcher starts a worker only this long after the last; by default, five seconds.
NO_LAUNCH_DELAY = "wal_retrieve_retry_interval=1ms"
START_POLL_SECONDS = 0.05


@cache
def program(name: str) -> Path:
    """From $PG_BINDIR, else from the newest version installed."""
    if folder := os.environ.get("PG_BINDIR"):
        return Path(folder) / name
    servers = list(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    if not servers:
        raise BenchError("found no PostgreSQL server; install postgresql or set PG_BINDIR")
    return max(servers, key=lambda path: float(path.parts[-3])).with_name(name)


def server_identity() -> dict[str, Any]:
    """What subprocess needs to run as the servers' user: PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    user = pwd.getpwnam("postgres")
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def run(*argv: Argument, **options: Any) -> str:
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    if done.returncode != 0:
        raise BenchError(f"{argv[0]} exited {done.returncode}\n{done.stderr}")
    return str(done.stdout).rstrip("\n")


def read_stat(pid: int | str) -> list[str]:
    """The fields of /proc/PID/stat from the state on; none if the process has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def children_of(pid: int) -> list[int]:
    everyone = filter(str.isdigit, os.listdir("/proc"))
    return [int(other) for other in everyone if read_stat(other)[1:2] == [str(pid)]]


def tree_cpu_seconds(pid: int) -> float:
    """User and system time of a process and its children, those that have ended included."""
    pids = [pid, *children_of(pid)]
    ticks = sum(int(field) for one in pids for field in read_stat(one)[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def checksum_query(table: str) -> str:
    """The count of rows and the sum of their hashes: twins count, and order does not."""
    return f"SELECT count(*), sum(hashtextextended(t::text, 0)) FROM {table} t"


class Server:
    """User postgres is trusted. `settings` are NAME=VALUE."""

    def __init__(self, folder: Path, settings: Sequence[str], standby_of: Path | None) -> None:
        self.port = free_ports(1)[0]
        self._folder = folder
        self._settings = [*SETTINGS, f"port={self.port}", *settings]
        self._postmaster: subprocess.Popen[str] | None = None
        if standby_of:
            run("cp", "--archive", standby_of, folder / "data")
            run("touch", folder / "data" / "standby.signal", cwd=folder, **server_identity())
            return
        options = "--username=postgres --auth=trust --encoding=UTF8 --locale=C --no-sync".split()
        run(program("initdb"), *options, folder / "data", cwd=folder, **server_identity())

    def url(self, database: str = "postgres", port: int | None = None) -> str:
        return f"postgresql://postgres@127.0.0.1:{port or self.port}/{database}"

    def psql(self, *commands: str, database: str = "postgres") -> str:
        """Runs each command in a transaction of its own. Columns are joined by "|"."""
        options = ["-XqAt", "-vON_ERROR_STOP=1", *(f"--command={text}" for text in commands)]
        return run(program("psql"), *options, self.url(database))

    def pgbench(self, *options: Argument, database: str = "postgres") -> str:
        return run(program("pgbench"), *options, self.url(database))

    def checksum(self, table: str, database: str = "postgres") -> str:
        return self.psql(checksum_query(table), database=database)

    def cpu_seconds(self) -> float:
        assert self._postmaster
        return tree_cpu_seconds(self._postmaster.pid)

    def start(self) -> None:
        log = self._folder / "log"
        argv = [str(program("postgres")), "-Ddata", *(f"--{text}" for text in self._settings)]
        with log.open("ab") as output:
            self._postmaster = subprocess.Popen(
                argv, cwd=self._folder, stdout=output, stderr=output, **server_identity()
            )
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._postmaster.poll() is None and time.monotonic() < deadline:
            with suppress(BenchError):
                self.psql("SELECT")
                return
            time.sleep(START_POLL_SECONDS)
        raise BenchError(f"PostgreSQL did not start\n{log.read_text()}")

    def stop(self) -> None:
        """Without a checkpoint: the next start recovers, as after a crash."""
        if self._postmaster:
            self._postmaster.send_signal(signal.SIGQUIT)
            self._postmaster.wait()
            self._postmaster = None


class Session:
    """One connection, for polling without the cost of a new one each time."""

    def __init__(self, psql: Process) -> None:
        self._psql = psql

    def value(self, statements: str) -> str:
        """The statements must print exactly one line between them."""
        self._psql.send([f"{statements};\n"])
        if not (line := self._psql.output.readline()):
            self._psql.finish()
            raise BenchError(f"no answer to {statements}")
        return line.decode().rstrip("\n")


@contextmanager
def open_session(server: Server, database: str) -> Iterator[Session]:
    argv = [str(program("psql")), "-XqAt", "-vON_ERROR_STOP=1", server.url(database)]
    psql = Process(argv, Path(tempfile.gettempdir()), None)
    try:
        yield Session(psql)
    finally:
        psql.discard()


@contextmanager
def open_folder(context: Context) -> Iterator[Path]:
    """In the scratch folder, unless the servers' user cannot reach it, as under /root."""
    identity = server_identity()
    reachable = subprocess.run(["test", "-x", context.scratch], **identity).returncode == 0
    parent = context.scratch if reachable else Path("/var/tmp")
    with tempfile.TemporaryDirectory(prefix="bench-postgres-", dir=parent) as folder:
        if identity:
            os.chown(folder, identity["user"], identity["group"])
        yield Path(folder)


@contextmanager
def open_server(
    context: Context, *settings: str, standby_of: Path | None = None
) -> Iterator[Server]:
    """A new cluster, or a standby on a copy of a backup, which as yet follows no primary."""
    with open_folder(context) as folder, ExitStack() as cleanup:
        server = Server(folder, settings, standby_of)
        cleanup.callback(server.stop)
        server.start()
        yield server


@contextmanager
def open_backup(context: Context, server: Server) -> Iterator[Path]:
    with open_folder(context) as folder:
        options = ("--checkpoint=fast", "--no-manifest", "--pgdata=data", "-d", server.url())
        run(program("pg_basebackup"), *options, cwd=folder, **server_identity())
        yield folder / "data"


def create_group(
    scene: Scene, name: str, source: str, target: str, tables: Sequence[str], *settings: str
) -> None:
    """Between two URLs, with a queue for each table, which has the table's name."""
    ends = ("--source", source, "--target", target)
    scene.create_group(name, *ends, *settings)
    for table in tables:
        scene.lockstep("queue", "add", table, "--group", name, "--tables", table).finish()


def expect_same_rows(
    source: Server, target: Server, tables: Sequence[str], database: str = "postgres"
) -> None:
    for table in tables:
        ours, theirs = (server.checksum(table, database) for server in (target, source))
        expect_equal(f"the target's checksum of {table}", ours, theirs)
