#include "sources/postgres/table_read.h"

#include "base/buf.h"
#include "base/mem.h"
#include "db/postgres.h"
#include "db/postgres/copy_out.h"
#include "db/postgres/hash_answer.h"
#include "db/postgres/row_identity.h"
#include "sources/postgres/money.h"
#include "sources/postgres/table_part.h"

#include <stdlib.h>

/* A snapshot does not protect against TRUNCATE, a rewrite, a swap by rename, or partitions that
 * come and go: a read would use today's files, in which it sees too few rows or too many. Selecting
 * from the catalog shows the snapshot's files, and the functions show today's. The caller's lock
 * keeps the answer true, and `read_table` asks again for what that lock lets through. */
static bool check_same_files(struct sql *db, int64_t oid, const char *quoted, struct error *err)
{
    static const char query[] =
        "WITH RECURSIVE tree(id) AS (SELECT $1::int8::oid UNION ALL"
        "  SELECT i.inhrelid FROM tree JOIN pg_inherits i ON i.inhparent = tree.id"
        "  JOIN pg_class c ON c.oid = i.inhrelid WHERE c.relispartition"
        /* Version 13 has no such column. */
        "   AND to_jsonb(i) ->> 'inhdetachpending' IS DISTINCT FROM 'true')"
        " SELECT (ARRAY(SELECT (c.oid, c.relfilenode) FROM tree JOIN pg_class c ON c.oid = tree.id"
        "   ORDER BY c.oid)"
        "  = ARRAY(SELECT (id, coalesce(pg_relation_filenode(id), 0::oid)) FROM"
        "   (SELECT $2::text::regclass::oid UNION SELECT relid::oid"
        "    FROM pg_partition_tree($2::text::regclass)) today(id) ORDER BY id)"
        "  AND $2::text::regclass::oid = $1::int8::oid AND NOT EXISTS (SELECT FROM pg_attribute"
        "   WHERE attrelid = $1::int8::oid AND attnum > 0 AND NOT attisdropped AND attname IS "
        "DISTINCT"
        "   FROM (pg_identify_object_as_address('pg_class'::regclass, attrelid, "
        "attnum)).object_names[3]))::int";
    int64_t same = 0;
    if (!sql_query_int(db, query, SQL_ARGS(sql_int(oid), sql_text(quoted)), &same, err)) {
        return false;
    }
    if (same == 0) {
        error_record(err, ERROR_UNAVAILABLE,
                     "it was truncated, altered, replaced or repartitioned at the source after "
                     "the copy's snapshot was taken");
        return error_hint(err, "run the load again; tables already copied are kept");
    }
    return true;
}

/* COPY of a table leaves out those that inherit from it, which are tables in their own right. */
static char *copy_statement(const struct table_read *read, const char *quoted, const char *rows,
                            bool partitioned)
{
    struct buf out = {0};
    const struct table *table = &read->table->table;
    if (read->part != NULL) {
        buf_add_text(&out, "COPY (");
        table_part_add_query(&out, read->table, rows, read->part);
    } else if (partitioned || table->column_count == 0 || read->table->has_generated) {
        buf_add_text(&out, "COPY (SELECT ");
        postgres_add_columns(&out, table);
        buf_add_format(&out, " FROM %s", rows);
    } else {
        buf_add_format(&out, "COPY %s (", quoted);
        postgres_add_columns(&out, table);
    }
    buf_add_text(&out, read->sink->form == ROWS_COPY_BINARY ? ") TO STDOUT (FORMAT binary)"
                                                            : ") TO STDOUT");
    return buf_take(&out);
}

static bool copy_out(struct sql *db, int64_t oid, const struct table_read *read, const char *quoted,
                     const char *rows, bool partitioned, struct error *err)
{
    if (read->query != NULL) {
        return pg_hash_answer(db, &(struct pg_hashed_table){oid, rows, read->table}, read->query,
                              read->sink, err);
    }
    char *copy = copy_statement(read, quoted, rows, partitioned);
    bool ok = read->part != NULL && read->part->kind == PART_OLDER_COUNT
                  ? pg_copy_out(db, copy, 1, read->sink, err)
                  : money_copy_out(db, copy, &read->table->table, read->sink, err);
    free(copy);
    return ok;
}

static bool read_table(struct sql *db, int64_t oid, const char *quoted,
                       const struct table_read *read, struct error *err)
{
    bool partitioned = false;
    if (!sql_query_bool(db, "SELECT (relkind = 'p')::int FROM pg_class WHERE oid = $1::int8::oid",
                        SQL_ARGS(sql_int(oid)), &partitioned, err)) {
        return false;
    }
    char *rows = mem_format("%s%s", partitioned ? "" : "ONLY ", quoted);
    char *lock = mem_format("LOCK %s IN ACCESS SHARE MODE", rows);
    bool ok = sql_script(db, lock, err) && check_same_files(db, oid, quoted, err) &&
              (read->sink != NULL ? copy_out(db, oid, read, quoted, rows, partitioned, err)
                                  : table_part_measure(db, oid, read->arena, read->extent, err));
    /* Attaching a partition does not wait for readers. */
    ok = ok && (!partitioned || check_same_files(db, oid, quoted, err));
    free(lock);
    free(rows);
    return ok;
}

/* The rollback gives up the table's lock, so the application's DDL waits for one read at most. */
bool table_read_run(struct sql *db, const struct table_read *read, struct error *err)
{
    int64_t oid = 0;
    char *quoted = NULL;
    bool ok = sql_script(db, "SAVEPOINT copy", err) &&
              postgres_find_table(db, read->table->table.name, &oid, &quoted, err);
    if (ok && quoted == NULL) {
        error_record(err, ERROR_FAILED, "the source had no such table at the copy's snapshot");
        ok = error_hint(err, "run the load again");
    }
    ok = ok && read_table(db, oid, quoted, read, err) &&
         sql_script(db, "ROLLBACK TO copy; RELEASE copy", err);
    free(quoted);
    return ok;
}
