#include "tests/support/follower.h"
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <string.h>

static struct pg_server *server;
static const char *db;
static struct source *source;
static struct definitions listed;
static struct error err;

static void enter(void)
{
    scene_enter();
    server = pg_server_new(NULL);
    db = pg_server_url(server, "postgres");
    source = follower_open(db, "one");
}

static void leave(void)
{
    arena_free(&listed.arena);
    source_free(source);
    scene_leave();
}

TestSuite(catalog, .init = enter, .fini = leave);

/* `names` has a space before and after each. */
static bool track(struct source *through, const char *names)
{
    struct definitions tables = {0};
    ASSERT_OK(source_list_tables(through, &tables, &err), err);
    size_t kept = 0;
    for (size_t i = 0; i < tables.count; i++) {
        if (strstr(names, scene_format(" %s ", tables.items[i].table.name)) != NULL) {
            tables.items[kept++] = tables.items[i];
        }
    }
    tables.count = kept;
    bool ok = source_track(through, &tables, &err);
    arena_free(&tables.arena);
    return ok;
}

static const char *published(void)
{
    return scene_query(db, "SELECT coalesce(string_agg(tablename, ' ' ORDER BY tablename), '')"
                           " FROM pg_publication_tables");
}

static const char *identities(void)
{
    return scene_query(db, "SELECT string_agg(relname || '=' || relreplident::text, ' '"
                           " ORDER BY relname) FROM pg_class WHERE relkind IN ('r', 'p')"
                           " AND relnamespace = 'public'::regnamespace");
}

static const char *describe(const struct definition *definition)
{
    const char *text = scene_format("%s:", definition->table.name);
    for (size_t i = 0; i < definition->table.column_count; i++) {
        const struct column *column = &definition->table.columns[i];
        text = scene_format("%s %s %s%s,", text, column->name, column->type,
                            definition->not_null[i] ? "!" : "");
    }
    for (size_t i = 0; i < definition->key_count; i++) {
        text = scene_format("%s #%zu", text, definition->key[i]);
    }
    return text;
}

Test(catalog, lists_the_applications_tables)
{
    scene_sql(db, "CREATE SCHEMA sales; CREATE SCHEMA lockstep; CREATE TABLE lockstep.own (a int);"
                  "CREATE TABLE sales.\"Odd one\" (gone int, a varchar(9), b int, c int[],"
                  " twice int GENERATED ALWAYS AS (b * 2) STORED, PRIMARY KEY (b, a) INCLUDE (c));"
                  "ALTER TABLE sales.\"Odd one\" DROP gone; CREATE TABLE bare ();"
                  "CREATE TABLE parted (a int PRIMARY KEY DEFERRABLE) PARTITION BY RANGE (a);"
                  "CREATE TABLE part PARTITION OF parted DEFAULT;"
                  "INSERT INTO parted SELECT generate_series(1, 500); ANALYZE;"
                  "CREATE VIEW seen AS SELECT 1 a; CREATE TABLE owned (a int);"
                  "ALTER EXTENSION plpgsql ADD TABLE owned");
    ASSERT_OK(source_list_tables(source, &listed, &err), err);
    cr_assert_eq(listed.count, 3);
    ASSERT_TEXT(describe(&listed.items[0]), "bare:");
    ASSERT_TEXT(describe(&listed.items[1]), "parted: a integer!,");
    ASSERT_TEXT(describe(&listed.items[2]),
                "sales.Odd one: a character varying(9)!, b integer!, c integer[], #1 #0");
    cr_assert_geq(listed.items[1].estimated_rows, 500);
    cr_assert_gt(listed.items[1].estimated_bytes, 0);

    scene_sql(db, "CREATE TABLE \"sales.Odd one\" (a int)");
    cr_assert_not(source_list_tables(source, &listed, &err));
    ASSERT_CONTAINS(err.message, "two tables at the source have the name sales.Odd one");
}

Test(catalog, publishes_exactly_the_tracked_tables)
{
    scene_sql(db, "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE child () INHERITS (a);"
                  "CREATE TABLE b (id int PRIMARY KEY); CREATE UNLOGGED TABLE fast (id int)");
    ASSERT_OK(track(source, " a "), err);
    ASSERT_TEXT(published(), "a");
    const char *row_of_a = "SELECT oid FROM pg_publication_rel WHERE prrelid = 'a'::regclass";
    const char *before = scene_query(db, row_of_a);
    ASSERT_OK(track(source, " a b child "), err);
    ASSERT_TEXT(scene_query(db, row_of_a), before);
    ASSERT_OK(track(source, " b child "), err);
    ASSERT_TEXT(published(), "b child");

    cr_assert_not(track(source, " a fast "));
    cr_assert_eq(err.kind, ERROR_INPUT);
    ASSERT_CONTAINS(err.hint, "ALTER TABLE public.fast SET LOGGED");
    ASSERT_TEXT(published(), "b child");
}

Test(catalog, lends_an_identity_to_tables_without_one)
{
    scene_sql(db,
              "CREATE TABLE bare (a int); CREATE TABLE keyed (a int PRIMARY KEY);"
              "CREATE TABLE late (a int PRIMARY KEY DEFERRABLE);"
              "CREATE TABLE mute (a int PRIMARY KEY); ALTER TABLE mute REPLICA IDENTITY NOTHING;"
              "CREATE TABLE own (a int); ALTER TABLE own REPLICA IDENTITY FULL;"
              "CREATE TABLE p (a int NOT NULL) PARTITION BY LIST (a);"
              "CREATE TABLE p1 PARTITION OF p DEFAULT; CREATE UNIQUE INDEX one ON p1 (a);"
              "ALTER TABLE p1 REPLICA IDENTITY USING INDEX one");
    const char *before = identities();
    for (int round = 0; round < 2; round++) {
        ASSERT_OK(track(source, " bare keyed late mute own p "), err);
        ASSERT_TEXT(identities(), "bare=f keyed=d late=f mute=f own=f p=f p1=f");
    }
    scene_sql(db, "INSERT INTO bare VALUES (1); INSERT INTO p VALUES (1); UPDATE bare SET a = 2;"
                  "DELETE FROM late; DELETE FROM mute; DELETE FROM p");
    ASSERT_OK(track(source, " bare own p "), err);
    ASSERT_TEXT(identities(), "bare=f keyed=d late=d mute=n own=f p=f p1=f");
    ASSERT_OK(source_remove(source, &err), err);
    ASSERT_TEXT(identities(), before);
}

Test(catalog, the_last_group_puts_an_identity_back)
{
    scene_sql(db, "CREATE TABLE bare (a int)");
    struct source *other = follower_open(db, "two");
    ASSERT_OK(track(source, " bare "), err);
    ASSERT_OK(track(other, " bare "), err);
    ASSERT_OK(source_remove(source, &err), err);
    ASSERT_TEXT(identities(), "bare=f");
    ASSERT_OK(source_remove(other, &err), err);
    ASSERT_TEXT(identities(), "bare=d");
    source_free(other);
}

Test(catalog, names_the_grants_that_it_lacks)
{
    scene_sql(db, "CREATE ROLE app; CREATE ROLE copier LOGIN REPLICATION;"
                  "CREATE TABLE bare (a int); ALTER TABLE bare OWNER TO app");
    struct source *weak = follower_open(
        scene_format("postgresql://copier@127.0.0.1:%d/postgres", pg_server_port(server)), "two");
    for (int grant = 0; grant < 2; grant++) {
        cr_assert_not(track(weak, " bare "));
        cr_assert_eq(err.kind, ERROR_INPUT);
        ASSERT_TEXT(scene_query(db, "SELECT count(*) FROM pg_publication"), "0");
        ASSERT_CONTAINS(err.hint, "GRANT");
        scene_sql(db, strstr(err.hint, "GRANT"));
    }
    ASSERT_OK(track(weak, " bare "), err);
    ASSERT_OK(source_remove(weak, &err), err);
    source_free(weak);
}
