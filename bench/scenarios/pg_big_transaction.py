"""Peak memory while one transaction of five million rows passes between PostgreSQL servers."""

from bench.footprint import Footprint, compare_footprints
from bench.group import GROUP
from bench.harness import PATIENCE_SECONDS, Context, open_scene
from bench.postgres import create_group, expect_same_rows, open_server
from bench.report import Figure

TABLE = "events"
SCHEMA = f"CREATE TABLE {TABLE}(id bigint PRIMARY KEY, amount int NOT NULL, note text NOT NULL)"


def measure(context: Context, rows: int) -> Footprint:
    with (
        open_server(context) as source,
        open_server(context) as target,
        open_scene(context) as scene,
    ):
        source.psql(SCHEMA)
        create_group(scene, GROUP, source.url(), target.url(), [TABLE])
        scene.lockstep("load", GROUP).finish()
        capture = scene.lockstep("capture", GROUP)
        applier = scene.lockstep("apply", TABLE)
        source.psql(
            f"INSERT INTO {TABLE} SELECT i, i % 1000, md5(i::text)"
            f" FROM generate_series(1, {rows}) i"
        )
        scene.lockstep("wait", GROUP, "--timeout", PATIENCE_SECONDS).finish()
        expect_same_rows(source, target, [TABLE])
        return Footprint(applier.peak_rss_mb(), capture.peak_rss_mb())


def run(context: Context) -> list[Figure]:
    rows = context.size(5_000_000, quick=50_000)
    name = f"PostgreSQL transaction of {rows:,} rows"
    return compare_footprints(context, name, rows, measure, producer="capture", runs=1)
