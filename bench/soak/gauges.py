"""Reads, from outside, everything that must not keep growing."""

import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from bench.group import CONTROL
from bench.harness import BenchError
from bench.postgres import Session, read_stat
from bench.soak.flatness import Gauge

MEGABYTE = 2**20
KEPT_SECONDS = 20
AGE_DAYS = 400  # Past the defaults of monitor_days and event_days.
TIME_COLUMNS = {
    "applymon": "monitor_time",
    "mcgmon": "monitor_time",
    "mcgwait": "monitor_time",
    "events": "event_time",
}
SLOTS = (
    "SELECT count(*), sum(pg_current_wal_lsn() - restart_lsn) FROM pg_replication_slots"
    " WHERE NOT temporary"
)
CONNECTIONS = "SELECT count(*) FROM pg_stat_activity WHERE client_port IS NOT NULL"

Readings = Iterator[tuple[Gauge, float]]


def memory_of(name: str) -> Gauge:
    return Gauge(f"{name}: memory", "MB", 0.5)


def read_process(name: str, pid: int) -> Readings:
    """It must still be the same process: a restart would hide a leak."""
    if read_stat(pid)[:1] in ([], ["Z"]):
        raise BenchError(f"{name} has ended")
    resident_pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    yield memory_of(name), resident_pages * os.sysconf("SC_PAGESIZE") / MEGABYTE
    yield Gauge(f"{name}: descriptors", "open", 1), len(os.listdir(f"/proc/{pid}/fd"))


def read_files(folder: Path) -> Readings:
    for database in [folder / CONTROL, *sorted(folder.glob(f"{CONTROL}.queues/*.db"))]:
        for path in (database, Path(f"{database}-wal")):
            yield Gauge(f"file {path.name}", "MB", 1), path.stat().st_size / MEGABYTE


def read_servers(source: Session, target: Session) -> Readings:
    count, held = source.value(SLOTS).split("|")
    yield Gauge("source: slots", "slots", 0), int(count)
    # A slot lets go only at a record that the server writes every 15 seconds.
    yield Gauge("source: WAL held", "MB", 4), int(held) / MEGABYTE
    for name, session in (("source", source), ("target", target)):
        yield Gauge(f"{name}: connections", "open", 1), int(session.value(CONNECTIONS))


def open_control(folder: Path) -> sqlite3.Connection:
    control = sqlite3.connect(folder / CONTROL, isolation_level=None, timeout=60)
    # Checkpoints would keep the WAL file short on the product's behalf, and without its lock.
    control.execute("PRAGMA wal_autocheckpoint = 0")
    return control


def age_rows(control: sqlite3.Connection) -> None:
    """Retention is counted in days, so rows are backdated. Deleting them is left to Lockstep."""
    for table, column in TIME_COLUMNS.items():
        control.execute(
            f"UPDATE {table} SET {column} = strftime('%Y-%m-%d %H:%M:%f000', {column},"
            f" '-{AGE_DAYS} days') WHERE {column} BETWEEN datetime('now', '-1 day')"
            f" AND datetime('now', '-{KEPT_SECONDS} seconds')"
        )


def read_tables(control: sqlite3.Connection) -> Readings:
    """Every table of the control store, whether or not it has a retention."""
    names = control.execute("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name")
    for (table,) in names.fetchall():
        [(count,)] = control.execute(f"SELECT count(*) FROM {table}")
        slack, share = (5, 0.25) if table in TIME_COLUMNS else (0, 0)
        yield Gauge(f"table {table}", "rows", slack, share), count
