#include "targets/postgres/layout.h"

#include "base/mem.h"
#include "base/text.h"
#include "db/postgres/money.h"
#include "db/sql_batch.h"

#include <stdlib.h>
#include <string.h>

#define OPERATOR_TEXT                                                                              \
    "(SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) FROM pg_operator"

/* The equality of the B-tree operator class with the OID that follows. */
#define EQUALITY_OF_CLASS                                                                          \
    "(SELECT amopopr FROM pg_opclass o JOIN pg_amop ON amopfamily = opcfamily"                     \
    " AND amoplefttype = opcintype AND amoprighttype = opcintype AND amopstrategy = 3"             \
    " WHERE opcmethod = (SELECT oid FROM pg_am WHERE amname = 'btree') AND o.oid = "

/* What may lead to code in a table that neither reacts to rows nor judges them. The types below
 * OID 10000 are built in, and no domain is among them. */
#define HAS_ATTACHMENTS                                                                            \
    "(c.reloftype <> 0 OR EXISTS (SELECT FROM pg_statistic_ext WHERE stxrelid = c.oid)"            \
    " OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid"                                  \
    "  AND (atthasdef OR atttypid >= 10000) OFFSET 0)"                                             \
    " OR EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid"                                 \
    "  AND NOT (contype IN ('p', 'u', 'n') AND convalidated) OFFSET 0))::int"

static const char table_query[] =
    "SELECT c.relkind::text, (c.relnamespace::regnamespace::text = 'lockstep')::int,"
    " " PG_LAYOUT_FINGERPRINT "::bigint,"
    " coalesce(pg_partition_root(c.oid)::oid, c.oid)::bigint,"
    " EXISTS (SELECT FROM pg_rewrite WHERE ev_enabled IN ('A', 'R') AND ev_class = c.oid)::int,"
    " (c.relchecks > 0 OR c.relkind = 'p' OR c.relispartition"
    "  OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '')"
    "  OR EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid"
    "   AND (indexprs IS NOT NULL OR indpred IS NOT NULL)))::int,"
    " " PG_UNIQUE_INDEXES("c.oid") ", " PG_FIRING_TRIGGERS(
        "c.oid") ","
                 " (SELECT min(oid::regclass::text) FROM pg_class WHERE oid = ANY (" PG_FAMILY(
                     "c.oid") ")"
                              "  AND relkind = 'r' AND relpersistence = 'u'),"
                              " " HAS_ATTACHMENTS ", " PG_MAY_HAVE_TRIGGERS
                              " FROM pg_class c WHERE c.oid = $1::bigint::oid";

/* `peeled` steps through domains, and once from an array to its elements. `base` is the first step
 * that is no domain, and `leaf` the last. OFFSET 0, here and below, makes a join look its row up:
 * without statistics, as during a load, the planner may scan a whole catalog for each table. */
static const char column_query[] =
    "WITH RECURSIVE peeled (attnum, depth, type, modifier, in_array) AS ("
    "  SELECT attnum, 0, atttypid, atttypmod, false FROM pg_attribute"
    "  WHERE attrelid = $1::bigint::oid AND attnum > 0 AND NOT attisdropped"
    " UNION ALL"
    "  SELECT attnum, depth + 1, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,"
    "   CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END, in_array OR typtype <> 'd'"
    "  FROM peeled, LATERAL (SELECT * FROM pg_type WHERE oid = type OFFSET 0) t"
    "  WHERE typtype = 'd' OR (typinput = 'array_in'::regproc AND NOT in_array)),"
    " base AS (SELECT DISTINCT ON (attnum) * FROM peeled WHERE NOT in_array"
    "  ORDER BY attnum, depth DESC),"
    " leaf AS (SELECT DISTINCT ON (attnum) * FROM peeled ORDER BY attnum, depth DESC)"
    "SELECT attname::text, quote_ident(attname), format_type(atttypid, atttypmod),"
    " format_type(base.type, base.modifier), format_type(base.type, -1), base.type::bigint,"
    " (base.depth > 0)::int, leaf.in_array::int,"
    " CASE WHEN t.typnamespace = 'pg_catalog'::regnamespace THEN t.typname::text END,"
    " leaf.modifier, (NOT leaf.in_array AND (t.typtype = 'e' OR t.oid = ANY ("
    "  '{bool,int2,int4,int8,oid,uuid,date,time,timestamp,timestamptz,bytea,text,varchar}'"
    "  ::regtype[])) AND NOT EXISTS (SELECT FROM pg_collation l"
    "  WHERE l.oid = attcollation AND NOT collisdeterministic))::int,"
    " (SELECT " OPERATOR_TEXT " WHERE oid = " EQUALITY_OF_CLASS "indclass[k]))"
    "  FROM pg_index, generate_series(0, indnkeyatts - 1) k"
    "  WHERE indrelid = attrelid AND indkey[k] = attnum ORDER BY 1 LIMIT 1),"
    " (attgenerated <> '')::int, (attidentity = 'a')::int,"
    " (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef"
    "  WHERE adrelid = attrelid AND adnum = attnum), attnotnull::int,"
    " (attlen < 0 AND EXISTS (SELECT FROM pg_index"
    "  WHERE indrelid = attrelid AND attnum = ANY (indkey)))::int"
    " FROM pg_attribute JOIN base USING (attnum) JOIN leaf USING (attnum),"
    " LATERAL (SELECT * FROM pg_type WHERE oid = leaf.type OFFSET 0) t"
    " WHERE attrelid = $1::bigint::oid ORDER BY attnum";

/* A row for each part of each index, the primary key last. indnullsnotdistinct is read through JSON
 * because servers before 15 lack it. Describing a partition runs the code of its key, so with $2 an
 * index that only a partition has finds no row in the way, and a duplicate in it is an error. */
static const char index_query[] =
    "SELECT k, indnkeyatts, c.relname::text,"
    " nullif(concat_ws(' AND ', '(' || pg_get_expr(indpred, indrelid) || ')',"
    "  CASE WHEN indrelid = $1::bigint::oid THEN NULL WHEN $2::bigint <> 0 THEN 'false'"
    "  ELSE coalesce(pg_get_partition_constraintdef(indrelid), 'true') END), ''),"
    " indisprimary::int, indisexclusion::int, (NOT indimmediate)::int,"
    " (to_jsonb(i) ->> 'indnullsnotdistinct' = 'true')::int,"
    " (SELECT attname::text FROM pg_attribute WHERE attrelid = indrelid AND attnum = indkey[k]),"
    " pg_get_indexdef(indexrelid, k + 1, false), " OPERATOR_TEXT " WHERE oid = coalesce("
    "  (SELECT conexclop[k + 1] FROM pg_constraint WHERE indisexclusion"
    "   AND conrelid = indrelid AND conindid = indexrelid AND contype <> 'f'), " EQUALITY_OF_CLASS
    "indclass[k]))),"
    " coalesce((SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname)"
    "  FROM pg_collation WHERE oid = indcollation[k]), '')"
    " FROM pg_index i, LATERAL (SELECT * FROM pg_class WHERE oid = indexrelid OFFSET 0) c,"
    " generate_series(0, indnkeyatts - 1) k"
    " WHERE (indisunique OR indisexclusion) AND indisvalid AND indrelid = ANY ($1::bigint::oid"
    "  || ARRAY(SELECT relid::oid FROM pg_partition_tree($1::bigint::oid)))"
    " AND (indrelid = $1::bigint::oid OR NOT c.relispartition)"
    " ORDER BY indisprimary, indexrelid DESC, k";

static enum pg_family family_of(const char *built_in_name)
{
    static const struct {
        const char *name;
        enum pg_family family;
    } types[] = {
        {"int2", PG_INTEGER},      {"int4", PG_INTEGER},  {"int8", PG_INTEGER},
        {"numeric", PG_NUMERIC},   {"money", PG_MONEY},   {"float4", PG_FLOAT},
        {"float8", PG_FLOAT},      {"name", PG_NAME},     {"varchar", PG_VARCHAR},
        {"char", PG_CHAR},         {"bytea", PG_BYTEA},   {"timestamp", PG_TIMESTAMP},
        {"time", PG_TIME},         {"timetz", PG_TIMETZ}, {"timestamptz", PG_TIMESTAMPTZ},
        {"interval", PG_INTERVAL}, {"bpchar", PG_PADDED}, {"bit", PG_BITS},
        {"varbit", PG_VARBIT},     {"date", PG_DATE},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (text_equal(types[i].name, built_in_name)) {
            return types[i].family;
        }
    }
    return PG_OTHER;
}

static bool take_table(struct sql_rows *rows, struct pg_layout *layout, struct error *err)
{
    bool ok = true;
    if (!sql_rows_next(rows) || strchr("rp", sql_rows_text(rows, 0)[0]) == NULL) {
        error_record(err, ERROR_FAILED, "%s is not a table in the target", layout->name);
        ok = error_hint(err, "replace it with a table");
    } else if (sql_rows_int(rows, 1) != 0) {
        error_record(err, ERROR_FAILED, "table %s: schema lockstep is reserved in the target",
                     layout->name);
        ok = error_hint(err, "add the table to ignore_tables, and skip this transaction");
    } else if (sql_rows_text(rows, 8) != NULL) {
        error_record(err, ERROR_INPUT,
                     "table %s: %s is unlogged in the target, so a crash there would empty it",
                     layout->name, sql_rows_text(rows, 8));
        ok = error_hint(err, "ALTER TABLE %s SET LOGGED;", sql_rows_text(rows, 8));
    } else {
        layout->unique_indexes = sql_rows_int(rows, 6);
        layout->firing_triggers = sql_rows_int(rows, 7);
        layout->partitioned = sql_rows_text(rows, 0)[0] == 'p';
        layout->fingerprint = sql_rows_int(rows, 2);
        layout->root_oid = sql_rows_int(rows, 3);
        layout->reacts = sql_rows_int(rows, 4) != 0 || layout->firing_triggers != 0;
        layout->judges_rows = sql_rows_int(rows, 5) != 0;
        layout->is_bare = !layout->reacts && !layout->judges_rows && sql_rows_int(rows, 9) == 0;
        layout->may_have_triggers = sql_rows_int(rows, 10) != 0;
    }
    return ok;
}

static void take_columns(struct sql *db, struct sql_rows *rows, struct arena *arena,
                         struct pg_layout *layout)
{
    const char *encoding = PQparameterStatus(postgres_handle(db), "server_encoding");
    layout->columns = arena_alloc(arena, sql_rows_count(rows), sizeof *layout->columns);
    while (sql_rows_next(rows)) {
        layout->columns[layout->column_count++] = (struct pg_column){
            .name = arena_strdup(arena, sql_rows_text(rows, 0)),
            .quoted = arena_strdup(arena, sql_rows_text(rows, 1)),
            .declared_type = arena_strdup(arena, sql_rows_text(rows, 2)),
            .type = arena_strdup(arena, sql_rows_text(rows, 3)),
            .bare_type = arena_strdup(arena, sql_rows_text(rows, 4)),
            .type_oid = (Oid)sql_rows_int(rows, 5),
            .is_domain = sql_rows_int(rows, 6) != 0,
            .is_array = sql_rows_int(rows, 7) != 0,
            .family = family_of(sql_rows_text(rows, 8)),
            .modifier = (int)sql_rows_int(rows, 9),
            .equal_is_same = sql_rows_int(rows, 10) != 0,
            .indexed_by = arena_strdup(arena, sql_rows_text(rows, 11)),
            .generated = sql_rows_int(rows, 12) != 0,
            .identity_always = sql_rows_int(rows, 13) != 0,
            .expression = arena_strdup(arena, sql_rows_text(rows, 14)),
            .not_null = sql_rows_int(rows, 15) != 0,
            .takes_any_bytes = text_equal(encoding, "SQL_ASCII"),
            .in_unbounded_index = sql_rows_int(rows, 16) != 0,
        };
    }
}

static bool read_money_scales(struct sql *db, struct pg_layout *layout, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < layout->column_count; i++) {
        struct pg_column *column = &layout->columns[i];
        ok = column->family != PG_MONEY || postgres_money_scale(db, &column->money_scale, err);
    }
    return ok;
}

static void take_indexes(struct sql_rows *rows, struct arena *arena, struct pg_layout *layout)
{
    struct pg_index *index = NULL;
    layout->indexes = NULL;
    while (sql_rows_next(rows)) {
        if (index == NULL || sql_rows_int(rows, 0) == 0) {
            index = arena_alloc(arena, 1, sizeof *index);
            *index = (struct pg_index){
                .parts = arena_alloc(arena, (size_t)sql_rows_int(rows, 1), sizeof *index->parts),
                .name = arena_strdup(arena, sql_rows_text(rows, 2)),
                .predicate = arena_strdup(arena, sql_rows_text(rows, 3)),
                .primary = sql_rows_int(rows, 4) != 0,
                .exclusion = sql_rows_int(rows, 5) != 0,
                .deferrable = sql_rows_int(rows, 6) != 0,
                .nulls_collide = sql_rows_int(rows, 7) != 0,
                .next = layout->indexes,
            };
            layout->indexes = index;
        }
        const char *column = sql_rows_text(rows, 8);
        index->parts[index->part_count++] = (struct pg_index_part){
            .column = column != NULL ? pg_layout_find(layout, column) : NULL,
            .expression = arena_strdup(arena, sql_rows_text(rows, 9)),
            .comparison = arena_strdup(arena, sql_rows_text(rows, 10)),
            .collation = arena_strdup(arena, sql_rows_text(rows, 11)),
        };
    }
}

/* The fingerprint is read first, so a change during the rest makes it stale, never the rest. */
static bool read_catalog(struct sql *db, struct arena *arena, struct pg_layout *layout,
                         struct error *err)
{
    struct sql_arg oid = sql_int(layout->oid);
    struct sql_batch batch = {0};
    sql_batch_add(&batch, table_query, SQL_ARGS(oid));
    sql_batch_add(&batch, column_query, SQL_ARGS(oid));
    sql_batch_add(&batch, index_query, SQL_ARGS(oid, sql_int(true)));
    bool ok = sql_batch_run(db, &batch, err) && take_table(batch.requests[0].rows, layout, err);
    if (ok) {
        take_columns(db, batch.requests[1].rows, arena, layout);
        take_indexes(batch.requests[2].rows, arena, layout);
    }
    sql_batch_free(&batch);
    return ok;
}

/* Only once it is known that describing them runs nobody's code. */
static bool read_partitions_indexes(struct sql *db, struct arena *arena, struct pg_layout *layout,
                                    struct error *err)
{
    if (!layout->partitioned || layout->code.in_partition_key) {
        return true;
    }
    struct sql_rows *rows =
        sql_query(db, index_query, SQL_ARGS(sql_int(layout->oid), sql_int(false)), err);
    take_indexes(rows, arena, layout);
    return sql_rows_end(rows);
}

bool pg_layout_read(struct sql *db, const char *name, struct arena *arena, struct pg_layout *layout,
                    struct error *err)
{
    *layout = (struct pg_layout){.name = arena_strdup(arena, name)};
    char *quoted = NULL;
    if (!postgres_find_table(db, name, &layout->oid, &quoted, err)) {
        return false;
    }
    layout->quoted = arena_strdup(arena, quoted);
    free(quoted);
    if (layout->oid == 0) {
        error_record(err, ERROR_FAILED, "the target has no table \"%s\"", name);
        return error_hint(err, "create it with the source's columns and key, by hand or with "
                               "lockstep load");
    }
    if (!read_catalog(db, arena, layout, err)) {
        return false;
    }
    layout->rows = arena_format(arena, "%s%s", layout->partitioned ? "" : "ONLY ", layout->quoted);
    return (layout->is_bare || pg_table_code_read(db, layout->oid, arena, &layout->code, err)) &&
           read_money_scales(db, layout, err) && read_partitions_indexes(db, arena, layout, err);
}

bool pg_column_has_default(const struct pg_column *column)
{
    return !column->generated && (column->expression != NULL || column->is_domain);
}

const struct pg_column *pg_layout_find(const struct pg_layout *layout, const char *name)
{
    for (size_t i = 0; i < layout->column_count; i++) {
        if (strcmp(layout->columns[i].name, name) == 0) {
            return &layout->columns[i];
        }
    }
    return NULL;
}
