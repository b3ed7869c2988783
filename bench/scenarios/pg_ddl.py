"""The time that replicating schema changes adds to a statement at the source."""

import re
import statistics

from bench.group import GROUP
from bench.harness import PATIENCE_SECONDS, Context, expect_equal, open_scene
from bench.postgres import Server, open_server
from bench.report import Figure, above_baseline_by_at_most

TABLE = "CREATE TABLE t{0}(id serial PRIMARY KEY, name text UNIQUE, note text)"
STATEMENTS = {
    "CREATE TABLE": "CREATE TABLE new{0}(id serial PRIMARY KEY, name text NOT NULL)",
    "ADD COLUMN": "ALTER TABLE t{0} ADD rank int NOT NULL DEFAULT 0",
    "CREATE INDEX": "CREATE INDEX ON t{0}(rank)",
    "DROP TABLE": "DROP TABLE new{0}",
}
COUNT_COLUMNS = "SELECT count(*) FROM pg_attribute WHERE attname = 'rank' AND attrelid >= 16384"
DATABASES = ("postgres", "plain")
SESSION_LENGTH = 5


def time_session(server: Server, database: str, statement: str, first: int) -> list[float]:
    """In milliseconds, each in a transaction of its own, as psql times them."""
    statements = (statement.format(first + number) for number in range(SESSION_LENGTH))
    output = server.psql("\\timing on", *statements, database=database)
    times = [float(ms) for ms in re.findall(r"^Time: ([\d.]+) ms", output, re.MULTILINE)]
    expect_equal("the statements timed", len(times), SESSION_LENGTH)
    return times


def measure(server: Server, name: str, count: int) -> list[Figure]:
    """The two databases take turns, so that a slow moment falls on both."""
    sessions: dict[str, list[list[float]]] = {database: [] for database in DATABASES}
    for first in range(0, count, SESSION_LENGTH):
        for database, times in sessions.items():
            times.append(time_session(server, database, STATEMENTS[name], first))
    figures = []
    for label, part in (("first of a session", slice(1)), ("later", slice(1, None))):
        ours, plain = (
            statistics.median(ms for times in sessions[database] for ms in times[part])
            for database in DATABASES
        )
        goal = above_baseline_by_at_most(5)
        figures.append(Figure(f"{name}, {label}", "ms", ours, plain, "no group", goal))
    return figures


def run(context: Context) -> list[Figure]:
    count = context.size(100, quick=5)
    schema = [TABLE.format(number) for number in range(2 * count)]
    figures = []
    with (
        open_server(context) as source,
        open_server(context) as target,
        open_scene(context) as scene,
    ):
        source.psql("CREATE DATABASE plain", *schema)
        source.psql(*schema, database="plain")
        scene.create_group(GROUP, "--source", source.url(), "--target", target.url())
        scene.lockstep("queue", "add", "main", "--group", GROUP, "--tables", "*").finish()
        scene.lockstep("load", GROUP).finish()
        for database in DATABASES:
            source.psql("VACUUM ANALYZE", database=database)
        for name in STATEMENTS:
            figures += measure(source, name, count)
        scene.lockstep("capture", GROUP)
        scene.lockstep("apply", "main")
        scene.lockstep("wait", GROUP, "--timeout", PATIENCE_SECONDS).finish()
        expect_equal("the target's new columns", *(s.psql(COUNT_COLUMNS) for s in (target, source)))
    return figures
