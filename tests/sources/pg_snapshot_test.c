#include "base/buf.h"
#include "tests/support/follower.h"
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

static const char *url;
static struct source *source;
static struct source_snapshot *snapshot;
static struct error err;

static void leave(void)
{
    source_snapshot_free(snapshot);
    source_free(source);
    scene_leave();
}

TestSuite(pg_snapshot, .init = scene_enter, .fini = leave);

static void take_after(const char *statements)
{
    url = pg_server_url(pg_server_new(NULL), "postgres");
    scene_sql(url, statements);
    source = follower_open(url, "shop");
    snapshot = source_snapshot_new(source, &err);
    ASSERT_OK(snapshot != NULL, err);
}

static bool add_row(void *context, const struct value *values, struct error *unused)
{
    (void)unused;
    if (values[0].kind == VALUE_NULL) {
        buf_add_text(context, "null;");
    } else {
        buf_add_format(context, "<%.*s>", (int)values[0].size, values[0].data);
    }
    return true;
}

/* Its column v; or the error. */
static const char *read_table(const char *name)
{
    const struct column column = {"v", "text"};
    const struct definition table = {.table = {name, &column, 1, 0}};
    struct buf rows = {0};
    const struct rows_sink sink = {.context = &rows, .form = ROWS_VALUES, .row = add_row};
    bool ok = source_snapshot_read(snapshot, &table, &sink, &err);
    const char *text = scene_format("%s", ok ? buf_text(&rows) : err.message);
    buf_free(&rows);
    return text;
}

Test(pg_snapshot, shows_each_table_as_it_was_at_its_lsn)
{
    take_after("CREATE TABLE plain(v text); CREATE TABLE heir() INHERITS (plain);"
               "CREATE TABLE parted(v text) PARTITION BY LIST (v);"
               "CREATE TABLE part PARTITION OF parted DEFAULT;"
               "INSERT INTO plain VALUES (E'a\\t\\\\\\n\\r\\b'), (NULL), ('\\N'), ('');"
               "INSERT INTO heir VALUES ('heir'); INSERT INTO parted VALUES ('part')");
    cr_assert_eq(scene_query_int(url, "SELECT count(*) FROM pg_replication_slots"), 0);
    scene_sql(url, "DELETE FROM plain; INSERT INTO parted VALUES ('late')");
    cr_assert_lt(source_snapshot_lsn(snapshot),
                 scene_query_int(url, "SELECT pg_current_wal_insert_lsn() - '0/0'"));
    ASSERT_TEXT(read_table("plain"), "<a\t\\\n\r\b>null;<\\N><>");
    ASSERT_TEXT(read_table("heir"), "<heir>");
    ASSERT_TEXT(read_table("parted"), "<part>");
}

Test(pg_snapshot, refuses_a_table_whose_files_changed_after_it)
{
    static const char *const changes[] = {
        "TRUNCATE t0",
        "ALTER TABLE t1 ADD COLUMN extra float8 DEFAULT random()",
        "TRUNCATE t2_part",
        "ALTER TABLE t3 DETACH PARTITION t3_part",
        "ALTER TABLE t4 ATTACH PARTITION loose FOR VALUES IN ('b')",
        "ALTER TABLE t5 RENAME TO old; CREATE TABLE t5(v text)",
    };
    take_after("DO $$ BEGIN FOR i IN 0..6 LOOP EXECUTE format("
               "'CREATE TABLE t%1$s(v text) PARTITION BY LIST (v);"
               " CREATE TABLE t%1$s_part PARTITION OF t%1$s FOR VALUES IN (''a'');"
               " INSERT INTO t%1$s VALUES (''a'')', i); END LOOP; END $$;"
               "CREATE TABLE plain AS SELECT 'a' v; CREATE TABLE loose AS SELECT 'b' v");
    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++) {
        scene_sql(url, changes[i]);
        ASSERT_CONTAINS(read_table(scene_format("t%zu", i)), "after the copy's snapshot");
    }
    scene_sql(url, "TRUNCATE plain");
    ASSERT_CONTAINS(read_table("plain"), "after the copy's snapshot");
    ASSERT_TEXT(read_table("t6"), "<a>");
}
