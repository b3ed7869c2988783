#include "db/postgres/hash_answer.h"

#include "db/postgres/copy_out.h"
#include "db/postgres/row_hash.h"

#include <inttypes.h>

/* An index serves while at most one bucket in this many is suspect. */
#define INDEX_PAYS_BELOW 4

/* The buckets' sums fit in this memory. One process takes less from the application than several.
 */
#define SETTINGS                                                                                   \
    "SET LOCAL work_mem = '64MB'; SET LOCAL max_parallel_workers_per_gather = 0;"                  \
    "SET LOCAL constraint_exclusion = off; SET LOCAL enable_sort = off;"

/* The planner evaluates what it can of the expressions in indexes, partition keys, statistics and
 * virtual columns. The functions that come with the server have OIDs of at most four digits. */
static void add_traits(struct buf *out, int64_t oid)
{
    buf_add_format(
        out,
        "WITH me(id) AS (SELECT %" PRId64 "::oid), family(id) AS (TABLE me"
        "  UNION SELECT relid::oid FROM me, pg_partition_tree(id)"
        "  UNION SELECT relid::oid FROM me, pg_partition_ancestors(id))"
        " SELECT getdatabaseencoding(), EXISTS (SELECT FROM family, LATERAL ("
        "  SELECT concat(indexprs, indpred) FROM pg_index WHERE indrelid = id"
        "  UNION ALL SELECT partexprs::text FROM pg_partitioned_table WHERE partrelid = id"
        "  UNION ALL SELECT s::text FROM pg_statistic_ext s WHERE stxrelid = id"
        "  UNION ALL SELECT adbin::text FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid"
        "   AND attnum = adnum WHERE adrelid = id AND attgenerated = 'v') e(tree)"
        "  WHERE tree ~ 'funcid [0-9]{5}'),"
        " (SELECT attname FROM me JOIN pg_index ON indrelid = id JOIN pg_attribute"
        "  ON attrelid = id AND attnum = indkey[0] WHERE indisprimary AND indisvalid"
        "  AND indnkeyatts = 1 AND atttypid = ANY ('{int2,int4,int8}'::regtype[]))",
        oid);
}

/* Of `format`, with the key's column in place of each @. */
static void add_with_key(struct buf *out, const struct definition *table, const char *format)
{
    for (const char *at = format; *at != '\0'; at++) {
        if (*at == '@') {
            buf_add_quoted(out, table->table.columns[table->key[0]].name, '"');
        } else {
            buf_add_char(out, *at);
        }
    }
}

static void add_bucket(struct buf *out, const struct definition *table,
                       const struct hash_query *query)
{
    if (query->buckets.by_range) {
        add_with_key(out, table, "@");
        buf_add_format(out, " >> %d", query->buckets.shift);
    } else {
        pg_add_key_hash(out, table, query->seed);
        buf_add_format(out, " & %zu", query->buckets.count - 1);
    }
}

static void add_sums(struct buf *out, const struct pg_hashed_table *table,
                     const struct hash_query *query)
{
    buf_add_text(out, "SELECT ");
    add_bucket(out, table->definition, query);
    buf_add_text(out, ", count(*), sum(");
    pg_add_row_hash(out, table->definition, query->seed);
    buf_add_format(out, ") FROM %s GROUP BY 1", table->rows);
}

static void add_is_suspect(struct buf *out, const struct definition *table,
                           const struct hash_query *query)
{
    const struct hash_buckets *buckets = &query->buckets;
    buf_add_text(out, "get_bit(B'");
    for (size_t i = 0; i < buckets->count; i++) {
        buf_add_char(out, query->is_suspect[i] ? '1' : '0');
    }
    buf_add_text(out, "', (least(greatest(");
    add_bucket(out, table, query);
    buf_add_format(out, ", %" PRId64 "), %" PRId64 ") - (%" PRId64 "))::int4) = 1", buckets->first,
                   buckets->first + (int64_t)(buckets->count - 1), buckets->first);
}

/* An array of the lowest, or the highest, key of each suspect bucket. */
static void add_bounds(struct buf *out, const struct hash_query *query, bool is_high)
{
    const struct hash_buckets *buckets = &query->buckets;
    const char *separator = "'{";
    for (size_t i = 0; i < buckets->count; i++) {
        if (!query->is_suspect[i]) {
            continue;
        }
        int64_t width = INT64_C(1) << buckets->shift;
        int64_t low = (buckets->first + (int64_t)i) * width;
        int64_t high = i + 1 == buckets->count ? INT64_MAX : low + (width - 1);
        low = i == 0 ? INT64_MIN : low;
        buf_add_format(out, "%s%" PRId64, separator, is_high ? high : low);
        separator = ",";
    }
    buf_add_text(out, "}'::int8[]");
}

static bool index_pays(const struct hash_query *query)
{
    size_t count = 0;
    for (size_t i = 0; i < query->buckets.count; i++) {
        count += query->is_suspect[i] ? 1 : 0;
    }
    return query->buckets.by_range && count * INDEX_PAYS_BELOW <= query->buckets.count;
}

static void add_places(struct buf *out, const struct pg_hashed_table *table,
                       const struct hash_query *query, bool by_index)
{
    if (by_index) {
        buf_add_text(out, "SELECT found.* FROM unnest(");
        add_bounds(out, query, false);
        buf_add_text(out, ", ");
        add_bounds(out, query, true);
        buf_add_text(out, ") bounds(low, high), LATERAL (");
    }
    buf_add_text(out, "SELECT ");
    pg_add_row_hash(out, table->definition, query->seed);
    buf_add_format(out, ", tableoid, ctid FROM %s t WHERE ", table->rows);
    if (by_index) {
        add_with_key(out, table->definition,
                     "@ BETWEEN bounds.low AND bounds.high OFFSET 0) found");
    } else {
        add_is_suspect(out, table->definition, query);
    }
    buf_add_text(out, " ORDER BY 1");
}

static void add_rows(struct buf *out, const struct pg_hashed_table *table,
                     const struct hash_query *query)
{
    buf_add_text(out, "SELECT");
    for (size_t i = 0; i < query->wanted.column_count; i++) {
        buf_add_text(out, i > 0 ? ", " : " ");
        buf_add_quoted(out, query->wanted.columns[i].name, '"');
    }
    buf_add_format(out, " FROM %s WHERE tableoid = %" PRIu32 "::oid AND ctid = ANY ('{",
                   table->rows, query->places[0].partition);
    for (size_t i = 0; i < query->place_count; i++) {
        buf_add_format(out, "%s\"(%" PRIu32 ",%" PRIu32 ")\"", i > 0 ? "," : "",
                       query->places[i].page, query->places[i].item);
    }
    buf_add_text(out, "}'::tid[])");
}

/* Puts jit back to the server's own setting, which compiles only a costly scan. Inlining costs more
 * than it saves, and so would compiling for each of many partitions. */
static bool allow_jit(struct sql *db, int64_t oid, struct error *err)
{
    return sql_exec(db,
                    "SELECT set_config('jit', NULL, true),"
                    " set_config('jit_inline_above_cost', '-1', true)"
                    " FROM pg_class WHERE oid = $1::int8::oid AND relkind = 'r'",
                    SQL_ARGS(sql_int(oid)), err);
}

bool pg_hash_answer(struct sql *db, const struct pg_hashed_table *table,
                    const struct hash_query *query, const struct rows_sink *sink, struct error *err)
{
    struct buf text = {0};
    size_t width = 3;
    bool reads_all = false;
    buf_add_text(&text, "COPY (");
    switch (query->question) {
    case HASH_TRAITS:
        add_traits(&text, table->oid);
        break;
    case HASH_KEY_SPAN:
        add_with_key(&text, table->definition, "SELECT min(@), max(@) FROM ");
        buf_add_text(&text, table->rows);
        width = 2;
        break;
    case HASH_BUCKETS:
        add_sums(&text, table, query);
        reads_all = true;
        break;
    case HASH_PLACES:
        reads_all = !index_pays(query);
        add_places(&text, table, query, !reads_all);
        break;
    case HASH_ROWS:
        add_rows(&text, table, query);
        width = query->wanted.column_count;
        break;
    }
    buf_add_text(&text, ") TO STDOUT");
    bool ok = sql_script(db,
                         reads_all ? SETTINGS "SET LOCAL enable_seqscan = on"
                                   : SETTINGS "SET LOCAL enable_seqscan = off",
                         err) &&
              (query->question != HASH_BUCKETS || allow_jit(db, table->oid, err)) &&
              pg_copy_out(db, buf_text(&text), width, sink, err);
    buf_free(&text);
    return ok;
}
