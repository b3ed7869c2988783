"""Peak memory while a silent sibling holds back millions of transactions, and as they drain."""

from bench.footprint import Footprint, compare_footprints
from bench.group import open_group
from bench.harness import Context, expect_equal
from bench.report import Figure

TABLES = ("events", "silent")
SCHEMA = "".join(f"CREATE TABLE {t}(id INTEGER PRIMARY KEY, note TEXT NOT NULL);" for t in TABLES)


def measure(context: Context, count: int) -> Footprint:
    with open_group(context, SCHEMA, TABLES) as group:
        scene, target = group.scene, group.target
        applier, _ = group.start_appliers()
        producer = scene.lockstep("put", "events")
        producer.send(
            f'{{"lsn":{lsn},"changes":[{{"op":"insert","table":"events",'
            f'"row":{{"id":{lsn},"note":"something happened at {lsn}"}}}}]}}\n'
            for lsn in range(1, count + 1)
        )
        published = "SELECT max_cmt_lsn FROM mcgsync WHERE recvq = 'events'"
        scene.wait_until(lambda: group.control_value(published) == count, "the read-ahead")
        expect_equal("the count while held", target.value("SELECT count(*) FROM events"), 0)

        scene.lockstep("put", "silent").send([f'{{"lsn":{count}}}\n'])
        scene.wait_until(lambda: target.value("SELECT max(id) FROM events") == count, "the drain")
        right = "SELECT count(*) FROM events WHERE note = 'something happened at ' || id"
        expect_equal("the count of right events", target.value(right), count)
        return Footprint(applier.peak_rss_mb(), producer.peak_rss_mb())


def run(context: Context) -> list[Figure]:
    count = context.size(5_000_000, quick=20_000)
    return compare_footprints(context, f"Backlog of {count:,}", count, measure)
