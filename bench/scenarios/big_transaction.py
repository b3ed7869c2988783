"""Peak memory while a single transaction of a gigabyte passes through."""

import random

from bench.footprint import Footprint, compare_footprints
from bench.group import GROUP, open_group
from bench.harness import Context, expect_equal
from bench.report import Figure

ROW_BYTES = 4000
SCHEMA = "CREATE TABLE documents(id INTEGER PRIMARY KEY, body TEXT NOT NULL);"
BODY = random.Random(1).randbytes(ROW_BYTES // 2).hex()


def measure(context: Context, rows: int) -> Footprint:
    with open_group(context, SCHEMA, ["documents"]) as group:
        (applier,) = group.start_appliers()
        producer = group.scene.lockstep("put", GROUP)
        producer.send(
            '{"more":true,"changes":[{"op":"insert","table":"documents",'
            f'"row":{{"id":{row},"body":"{BODY}"}}}}]}}\n'
            for row in range(1, rows + 1)
        )
        producer.send(['{"lsn":1}\n'])
        group.scene.wait_until(
            lambda: group.target.value("SELECT max(id) FROM documents") == rows, "the transaction"
        )
        whole = group.target.value(f"SELECT count(*) FROM documents WHERE body = '{BODY}'")
        expect_equal("the count of whole documents", whole, rows)
        return Footprint(applier.peak_rss_mb(), producer.peak_rss_mb())


def run(context: Context) -> list[Figure]:
    megabytes = context.size(1024, quick=8)
    rows = (megabytes << 20) // ROW_BYTES + 1
    return compare_footprints(context, f"Transaction of {megabytes:,} MB", rows, measure)
