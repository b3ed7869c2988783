/* Merges the two servers' lists by OID, a page at a time. Each server digests its own objects, so
 * only those that differ cross the network, and never more than a chunk is in memory. */
#include "base/crash.h"
#include "base/mem.h"
#include "base/text.h"
#include "targets/postgres/attempt.h"
#include "targets/postgres/connection.h"

#include <inttypes.h>
#include <stdio.h>

#define SOURCE_TIMEOUT_MS 30000
#define CHUNK_BYTES 1048576
#define PAGE_ROWS 200 /* Removing an object or changing its owner locks it until the commit. */
#define NO_OID INT64_MAX

/* The statements that give the pg_largeobject_metadata row `m` its rights and comment, in order. */
#define STATEMENTS                                                                                 \
    "SELECT 1 AS step, format('ALTER LARGE OBJECT %s OWNER TO %s', m.oid, m.lomowner::regrole)"    \
    " AS statement UNION ALL SELECT 2, format('REVOKE ALL ON LARGE OBJECT %s FROM %s', m.oid,"     \
    "  m.lomowner::regrole) WHERE m.lomacl IS NOT NULL"                                            \
    " UNION ALL SELECT 2 + ordinality,"                                                            \
    "  format('GRANT %s ON LARGE OBJECT %s TO %s%s', privilege_type, m.oid,"                       \
    "  CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,"                         \
    "  CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)"                                      \
    "  FROM aclexplode(m.lomacl) WITH ORDINALITY"                                                  \
    " UNION ALL SELECT 0, format('COMMENT ON LARGE OBJECT %s IS %L', m.oid, description)"          \
    "  FROM pg_description WHERE objoid = m.oid AND classoid = 'pg_largeobject'::regclass"

static const char oids_query[] = "SELECT oid::int8 FROM pg_largeobject_metadata"
                                 " WHERE oid > $1::int8::oid ORDER BY pg_largeobject_metadata.oid"
                                 " LIMIT $2::int8";

/* For the OIDs $1, in chunks of $2: a digest of the bytes, and one of the rest. */
static const char digests_query[] =
    "SELECT m.oid::int8, (WITH RECURSIVE chunk (at, digest, size) AS ("
    "   SELECT 0::int8, '', $2::int8::int4 UNION ALL"
    "   SELECT at + size, md5(digest || md5(data)), length(data)"
    "   FROM chunk, lo_get(m.oid, at, size) data WHERE size = $2::int8::int4)"
    "  SELECT string_agg(digest, '') FROM chunk WHERE size < $2::int8::int4),"
    " (SELECT string_agg(statement, ';' ORDER BY statement COLLATE \"C\") FROM (" STATEMENTS ") s)"
    " FROM pg_largeobject_metadata m WHERE m.oid = ANY ($1::text::oid[]) ORDER BY m.oid";

static const char statements_query[] =
    "SELECT statement FROM pg_largeobject_metadata m, LATERAL (" STATEMENTS ") s"
    " WHERE m.oid = $1::int8::oid ORDER BY step";

struct copier {
    const struct large_object_copy *copy;
    struct sql *source;
    struct sql *target;
    int64_t done_oid; /* All up to it are equal. */
    int64_t changed;
    int64_t lost_right_count;
    struct error first_lost_right;
};

static int64_t next_oid(struct sql_rows *rows)
{
    return sql_rows_next(rows) ? sql_rows_int(rows, 0) : NO_OID;
}

static bool copy_bytes(struct copier *copier, int64_t oid, struct error *err)
{
    bool ok =
        sql_exec(copier->target, "SELECT lo_create($1::int8::oid)", SQL_ARGS(sql_int(oid)), err);
    size_t size = CHUNK_BYTES;
    for (int64_t at = 0; ok && size == CHUNK_BYTES; at += CHUNK_BYTES) {
        struct sql_rows *chunk =
            sql_query(copier->source, "SELECT lo_get($1::int8::oid, $2::int8, $3::int8::int4)",
                      SQL_ARGS(sql_int(oid), sql_int(at), sql_int(CHUNK_BYTES)), err);
        ok = chunk != NULL && sql_rows_next(chunk);
        const void *data = ok ? sql_rows_blob(chunk, 0, &size) : NULL;
        ok = ok && (size == 0 ||
                    sql_exec(copier->target, "SELECT lo_put($1::int8::oid, $2::int8, $3)",
                             SQL_ARGS(sql_int(oid), sql_int(at), sql_blob(data, size)), err));
        sql_rows_free(chunk);
    }
    return ok;
}

/* A role that the target lacks does not stop the copy, which fails only at its end. */
static bool copy_rights(struct copier *copier, int64_t oid, struct error *err)
{
    struct sql_rows *rows =
        sql_query(copier->source, statements_query, SQL_ARGS(sql_int(oid)), err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        struct pg_refusal refusal;
        ok = pg_attempt(copier->target, sql_rows_text(rows, 0), &refusal, err);
        if (ok && refusal.refused && copier->lost_right_count++ == 0) {
            copier->first_lost_right = refusal.error;
        }
    }
    sql_rows_free(rows);
    return ok;
}

/* Each row is NULL if that end lacks the object. */
static bool make_equal(struct copier *copier, int64_t oid, const struct sql_rows *wanted,
                       const struct sql_rows *held, struct error *err)
{
    bool has_bytes = wanted != NULL && held != NULL &&
                     text_equal(sql_rows_text(wanted, 1), sql_rows_text(held, 1));
    if (has_bytes && text_equal(sql_rows_text(wanted, 2), sql_rows_text(held, 2))) {
        return true;
    }
    if (held != NULL && !has_bytes && !copier->copy->may_replace) {
        error_record(err, ERROR_INPUT,
                     "the target already has a large object %" PRId64 " that is not the source's",
                     oid);
        return error_hint(
            err,
            "to replace it, load with --truncate; to keep it, add large_object:%" PRId64
            " to ignore_objects",
            oid);
    }
    copier->changed++;
    bool ok = (held == NULL || sql_exec(copier->target, "SELECT lo_unlink($1::int8::oid)",
                                        SQL_ARGS(sql_int(oid)), err)) &&
              (wanted == NULL || (copy_bytes(copier, oid, err) && copy_rights(copier, oid, err)));
    return ok || error_wrap(err, "large object %" PRId64, oid);
}

static bool merge(struct copier *copier, struct sql_rows *wanted, struct sql_rows *held,
                  struct error *err)
{
    int64_t wanted_oid = next_oid(wanted);
    int64_t held_oid = next_oid(held);
    bool ok = true;
    while (ok && (wanted_oid != NO_OID || held_oid != NO_OID)) {
        int64_t oid = wanted_oid < held_oid ? wanted_oid : held_oid;
        ok = make_equal(copier, oid, oid == wanted_oid ? wanted : NULL,
                        oid == held_oid ? held : NULL, err);
        wanted_oid = oid == wanted_oid ? next_oid(wanted) : wanted_oid;
        held_oid = oid == held_oid ? next_oid(held) : held_oid;
    }
    return ok;
}

/* Writes as an array the next OIDs that either end has, less those ignored. Nothing if none is
 * left. */
static bool list_page(struct copier *copier, struct buf *oids, struct error *err)
{
    const struct sql_arg *after = SQL_ARGS(sql_int(copier->done_oid), sql_int(PAGE_ROWS));
    struct sql_rows *wanted = sql_query(copier->source, oids_query, after, err);
    struct sql_rows *held =
        wanted != NULL ? sql_query(copier->target, oids_query, after, err) : NULL;
    bool ok = held != NULL;
    int64_t wanted_oid = ok ? next_oid(wanted) : NO_OID;
    int64_t held_oid = ok ? next_oid(held) : NO_OID;
    for (int i = 0; i < PAGE_ROWS && (wanted_oid != NO_OID || held_oid != NO_OID); i++) {
        int64_t oid = copier->done_oid = wanted_oid < held_oid ? wanted_oid : held_oid;
        char name[sizeof "-9223372036854775808"];
        snprintf(name, sizeof name, "%" PRId64, oid);
        bool is_ignored = object_list_has(copier->copy->ignored, "large_object", "", name);
        buf_add_format(oids, "%s%s", i == 0 ? "{" : ",", is_ignored ? "0" : name);
        wanted_oid = oid == wanted_oid ? next_oid(wanted) : wanted_oid;
        held_oid = oid == held_oid ? next_oid(held) : held_oid;
    }
    buf_add_text(oids, oids->size > 0 ? "}" : "");
    sql_rows_free(held);
    sql_rows_free(wanted);
    return ok;
}

static struct sql_rows *read_digests(struct sql *db, const char *end, const char *oids,
                                     struct error *err)
{
    struct sql_rows *rows =
        sql_query(db, digests_query, SQL_ARGS(sql_text(oids), sql_int(CHUNK_BYTES)), err);
    if (rows == NULL && text_equal(postgres_sqlstate(db), NO_PRIVILEGE_SQLSTATE)) {
        error_record_hint(
            err,
            "make the %s's user a member of its owner, or add large_object:OID to ignore_objects",
            end);
    }
    return rows;
}

static bool copy_page(struct copier *copier, const char *oids, struct error *err)
{
    struct sql_rows *wanted = read_digests(copier->source, "source", oids, err);
    struct sql_rows *held =
        wanted != NULL ? read_digests(copier->target, "target", oids, err) : NULL;
    bool ok = held != NULL && sql_begin(copier->target, SQL_WRITE, err);
    if (ok && !merge(copier, wanted, held, err)) {
        sql_rollback(copier->target);
        ok = false;
    }
    sql_rows_free(held);
    sql_rows_free(wanted);
    return ok && copier->copy->commit(copier->copy->context, copier->target, err) &&
           CRASH_POINT("large_objects.page_copied");
}

static bool check_rights(const struct copier *copier, struct error *err)
{
    if (copier->lost_right_count == 0 ||
        object_list_has(copier->copy->ignored, "owner", "", "large_objects")) {
        return true;
    }
    error_record(
        err, ERROR_INPUT,
        "%" PRId64
        " owners and grants of large objects could not be set at the target; the first: %s",
        copier->lost_right_count, copier->first_lost_right.message);
    return error_hint(err, "create the roles there, make the target's user a member of the owners, "
                           "and load again; or add owner:large_objects to ignore_objects");
}

bool pg_copy_large_objects(struct target *target, const struct large_object_copy *copy,
                           int64_t *changed, struct error *err)
{
    const struct postgres_options options = {.application = "lockstep load",
                                             .connect_timeout_ms = SOURCE_TIMEOUT_MS};
    struct copier copier = {copy, postgres_open(copy->source, &options, err), .target = target->db};
    bool ok = copier.source != NULL && sql_begin(copier.source, SQL_READ, err);
    struct buf oids = {0};
    do {
        oids.size = 0;
        ok = ok && list_page(&copier, &oids, err) &&
             (oids.size == 0 || copy_page(&copier, buf_text(&oids), err));
    } while (ok && oids.size > 0);
    ok = ok && check_rights(&copier, err);
    *changed = copier.changed;
    buf_free(&oids);
    sql_close(copier.source);
    return ok;
}
