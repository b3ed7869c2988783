#include "sources/postgres/sample.h"

#include "base/buf.h"
#include "base/text.h"
#include "sources/postgres/catalog.h"

#include <stdlib.h>

enum {
    BATCH_SIZE = 100, /* Each sequence in a statement takes a lock until that ends. */
};

enum {
    AT_NAME,
    AT_INCREMENT,
    AT_CYCLE_STEPS,
    AT_IS_LOCKED,
    AT_GRANT,
    AT_IS_OWNED,
};

static const char sequences_query[] =
    "SELECT format('%I.%I', n.nspname, c.relname), seqincrement,"
    " (seqcycle::int * (seqmax::float8 - seqmin + 1) / abs(seqincrement::float8))::float8,"
    " " PG_IS_LOCKED "::int, CASE WHEN NOT has_schema_privilege(n.oid, 'USAGE')"
    "  THEN format('GRANT USAGE ON SCHEMA %I TO %I;', n.nspname, current_user)"
    "  WHEN NOT has_table_privilege(c.oid, 'SELECT')"
    "  THEN format('GRANT SELECT ON SEQUENCE %s TO %I;', c.oid::regclass, current_user) END,"
    " (c.oid IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass"
    "  AND refclassid = classid AND deptype IN ('a', 'i')))::int"
    " FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid"
    " JOIN pg_namespace n ON n.oid = c.relnamespace WHERE " PG_IS_USERS " ORDER BY 1";

/* The server counts the writes to the two catalogs of large objects, whatever their number, but a
 * session can take ten seconds to report its own. The newest objects' rows show at once that one
 * was made, removed or granted. A server that counts nothing never looks the same twice. */
static const char facts_query[] =
    "SELECT '" FACT_POPULATED "', format('%I.%I', n.nspname, c.relname), '' FROM pg_class c"
    " JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relkind = 'm' AND c.relispopulated"
    " UNION ALL SELECT '" FACT_LARGE_OBJECTS "', '', coalesce("
    "  (SELECT sum(hashtext(oid || ' ' || xmin::text)) FROM (SELECT oid, xmin"
    "    FROM pg_largeobject_metadata ORDER BY oid DESC LIMIT 1000) newest)"
    "  || '/' || (SELECT sum(pg_stat_get_tuples_inserted(t) + pg_stat_get_tuples_updated(t)"
    "    + pg_stat_get_tuples_deleted(t))"
    "    FROM unnest('{pg_largeobject,pg_largeobject_metadata}'::regclass[]) t)"
    "  || CASE WHEN current_setting('track_counts')::bool THEN '' ELSE now()::text END, '')";

/* A write in place shows at once only in the pages, which few users may see. They are not scanned
 * every second past 64 MB. */
static const char sees_pages_query[] =
    "SELECT (has_column_privilege('pg_largeobject', 'xmin', 'SELECT')"
    " AND pg_relation_size('pg_largeobject') <= 64 << 20)::int";
static const char pages_query[] = "SELECT sum(hashtext(xmin::text)) FROM pg_largeobject";

static bool add_pages(struct sql *db, struct arena *arena, const char **stamp, struct error *err)
{
    int64_t sees_pages = 0;
    int64_t digest = 0;
    bool ok = sql_query_int(db, sees_pages_query, NULL, &sees_pages, err) &&
              (sees_pages == 0 || sql_query_int(db, pages_query, NULL, &digest, err));
    if (ok && sees_pages != 0) {
        *stamp = arena_format(arena, "%s" SAMPLE_PAGES_MARK "%" PRId64, *stamp, digest);
    }
    return ok;
}

/* Not prepared, since the text changes with every sequence that comes or goes. */
static bool read_batch(struct sql *db, struct sequence_value *values, size_t count,
                       struct error *err)
{
    struct buf query = {0};
    buf_add_text(&query, "SELECT 0, 0::int8, false WHERE false");
    for (size_t i = 0; i < count; i++) {
        if (!values[i].is_locked) {
            buf_add_format(&query, " UNION ALL SELECT %zu, last_value, is_called FROM %s", i,
                           values[i].name);
        }
    }
    PGresult *result = postgres_exec(db, buf_text(&query));
    bool ok = PQresultStatus(result) == PGRES_TUPLES_OK || postgres_fail(db, result, err);
    for (int row = 0; ok && row < PQntuples(result); row++) {
        struct sequence_value *value = &values[strtoul(PQgetvalue(result, row, 0), NULL, 10)];
        value->last = strtoll(PQgetvalue(result, row, 1), NULL, 10);
        value->is_used = PQgetvalue(result, row, 2)[0] == 't';
    }
    if (!ok && text_equal(postgres_sqlstate(db), "42P01")) {
        err->kind = ERROR_HELD; /* One has just been dropped. */
    }
    PQclear(result);
    buf_free(&query);
    return ok;
}

/* With `unread` it waits for no lock, and lists there those that it may not read and that no column
 * owns. Without, such a one is an error. */
static bool read_sequences(struct sql *db, struct arena *arena, struct sequence_values *values,
                           struct facts *unread, struct error *err)
{
    struct sql_rows *rows = sql_query(db, sequences_query, NULL, err);
    bool ok = rows != NULL;
    values->items = arena_alloc(arena, ok ? sql_rows_count(rows) : 0, sizeof *values->items);
    while (ok && sql_rows_next(rows)) {
        const char *name = sql_rows_text(rows, AT_NAME);
        const char *grant = sql_rows_text(rows, AT_GRANT);
        if (grant == NULL) {
            values->items[values->count++] = (struct sequence_value){
                .name = arena_strdup(arena, name),
                .increment = sql_rows_int(rows, AT_INCREMENT),
                .cycle_steps = sql_rows_real(rows, AT_CYCLE_STEPS),
                .is_locked = unread != NULL && sql_rows_int(rows, AT_IS_LOCKED) != 0,
            };
        } else if (unread == NULL && !text_starts_with(grant, "GRANT USAGE")) {
            error_record(err, ERROR_INPUT, "the source's user may not read sequence %s", name);
            ok = error_hint(err, "at the source, run: %s", grant);
        } else if (unread != NULL && sql_rows_int(rows, AT_IS_OWNED) == 0) {
            facts_add(unread, (struct fact){FACT_UNREAD_SEQUENCE, "", name, grant});
        }
    }
    sql_rows_free(rows);
    for (size_t at = 0; ok && at < values->count; at += BATCH_SIZE) {
        size_t left = values->count - at;
        ok = read_batch(db, values->items + at, left < BATCH_SIZE ? left : BATCH_SIZE, err);
    }
    return ok || error_wrap(err, "reading the source's sequences");
}

bool pg_source_read_sequences(struct source *base, struct arena *arena,
                              struct sequence_values *values, struct error *err)
{
    return read_sequences(pg_source_of(base)->db, arena, values, NULL, err);
}

bool pg_source_sample(struct source *base, struct sample *sample, struct error *err)
{
    struct sql *db = pg_source_of(base)->db;
    struct sql_rows *rows = NULL;
    if (sql_query_int(db, "SELECT (pg_current_wal_insert_lsn() - '0/0')::int8", NULL, &sample->lsn,
                      err)) {
        rows = sql_query(db, facts_query, NULL, err);
    }
    if (rows == NULL) {
        return false;
    }
    bool ok = true;
    while (ok && sql_rows_next(rows)) {
        struct fact fact = {sql_rows_text(rows, 0), "", sql_rows_text(rows, 1),
                            sql_rows_text(rows, 2)};
        ok = !text_equal(fact.kind, FACT_LARGE_OBJECTS) || *fact.value == '\0' ||
             add_pages(db, &sample->facts.arena, &fact.value, err);
        facts_add(&sample->facts, fact);
    }
    sql_rows_free(rows);
    return ok && read_sequences(db, &sample->facts.arena, &sample->sequences, &sample->facts, err);
}
