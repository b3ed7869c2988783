/* Brings the ranges of an earlier snapshot up to this one, without copying them again.
 *
 * In those blocks this snapshot sees older rows, which the earlier one saw too, and recent ones. So
 * the shadow table keeps exactly the older rows, and is given the recent ones. A row that an update
 * has moved to a range that is still due is simply no longer among the older ones. */
#include "targets/postgres/shadow.h"

#include "base/buf.h"
#include "base/text.h"
#include "db/postgres/row_identity.h"

/* Well within the 2^31 over which the source can tell the order of two transactions. */
#define MOST_TRANSACTIONS INT64_C(1000000000)

static struct table_part part_of(const struct shadow *shadow, size_t index, enum part_kind kind,
                                 int64_t since)
{
    return (struct table_part){kind, shadow->found[index], since, shadow->extent.next_xid};
}

static bool add_count(void *context, const struct value *values, struct error *err)
{
    int64_t count = 0;
    if (!text_to_int64(values[0].data, values[0].size, &count)) {
        return error_set(err, ERROR_FAILED, "the source sent no count of rows");
    }
    *(int64_t *)context += count;
    return true;
}

static bool count_older(const struct shadow *shadow, int64_t since, int64_t *count,
                        struct error *err)
{
    int64_t sum = 0;
    const struct rows_sink sink = {.context = &sum, .form = ROWS_VALUES, .row = add_count};
    bool ok = true;
    for (size_t i = 0; ok && i < shadow->found_count; i++) {
        const struct table_part part = part_of(shadow, i, PART_OLDER_COUNT, since);
        ok = shadow->read(shadow->context, &part, &sink, err);
    }
    *count = sum;
    return ok;
}

/* Of rows that are alike in a table with no key, as many stay as the source still has. */
static void add_delete(struct buf *out, const struct shadow *shadow)
{
    const struct definition *table = shadow->table;
    if (table->key_count > 0) {
        buf_add_format(out,
                       "DELETE FROM %s WHERE NOT EXISTS (SELECT FROM pg_temp.lockstep_older"
                       " WHERE lockstep_identity = ",
                       shadow->name);
        postgres_add_row_identity(out, table);
        buf_add_char(out, ')');
        return;
    }
    buf_add_format(out,
                   "DELETE FROM %s WHERE ctid IN (SELECT place FROM (SELECT *,"
                   " row_number() OVER (PARTITION BY id) AS number FROM (SELECT ctid, ",
                   shadow->name);
    postgres_add_row_identity(out, table);
    buf_add_format(out,
                   " FROM %s) r (place, id)) r LEFT JOIN (SELECT lockstep_identity, count(*)"
                   " FROM pg_temp.lockstep_older GROUP BY 1) o (id, kept) USING (id)"
                   " WHERE number > coalesce(kept, 0))",
                   shadow->name);
}

static bool delete_others(struct sql *db, const struct shadow *shadow, int64_t since,
                          int64_t *row_count, struct error *err)
{
    int64_t listed = 0;
    bool ok = sql_script(db,
                         "SET LOCAL enable_seqscan = on; SET LOCAL work_mem = '64MB';"
                         "CREATE TEMPORARY TABLE lockstep_older (lockstep_identity text)"
                         " ON COMMIT DROP",
                         err);
    for (size_t i = 0; ok && i < shadow->found_count; i++) {
        const struct table_part part = part_of(shadow, i, PART_OLDER_IDS, since);
        ok = pg_shadow_copy(db, "COPY pg_temp.lockstep_older FROM STDIN", shadow, &part, &listed,
                            err);
    }
    struct buf statement = {0};
    add_delete(&statement, shadow);
    ok = ok && sql_script(db, "ANALYZE pg_temp.lockstep_older", err) &&
         sql_exec(db, buf_text(&statement), NULL, err);
    *row_count -= ok ? sql_changed(db) : 0;
    buf_free(&statement);
    return ok;
}

/* The counts can still differ afterwards, if the two servers write some value differently. */
static bool keep_older(struct sql *db, const struct shadow *shadow, int64_t since,
                       int64_t *row_count, bool *is_kept, struct error *err)
{
    int64_t passed = shadow->extent.next_xid - since;
    int64_t older = 0;
    if (shadow->found_count == 0 || passed < 0 || passed > MOST_TRANSACTIONS) {
        return true;
    }
    bool ok = count_older(shadow, since, &older, err) &&
              (older >= *row_count || older < *row_count / 2 ||
               delete_others(db, shadow, since, row_count, err));
    *is_kept = older == *row_count;
    return ok;
}

bool pg_shadow_resume(struct sql *db, struct shadow *shadow, int64_t since, int64_t *row_count,
                      struct error *err)
{
    bool is_kept = false;
    bool ok = keep_older(db, shadow, since, row_count, &is_kept, err);
    if (!is_kept) {
        shadow->found_count = 0;
        *row_count = 0;
    }
    shadow->kept_rows = *row_count;
    for (size_t i = 0; ok && i < shadow->found_count; i++) {
        const struct table_part part = part_of(shadow, i, PART_RECENT_ROWS, since);
        ok = pg_shadow_add_rows(db, shadow, &part, row_count, err);
    }
    return ok;
}
