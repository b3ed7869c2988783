#include "targets/postgres/guard.h"

#include <inttypes.h>

#define REFUSE "SELECT lockstep.refuse('object_in_use', 'it has just been altered in the target')"

/* Naming the table locks it, and has the server plan the guard again after any change to it. Only
 * then is the fingerprint worked out, so as a rule a guard costs next to nothing. */
void pg_guard_write(struct buf *out, const struct pg_layout *layout)
{
    struct buf query = {0};
    /* Planning a query of the table would run its code with our rights. */
    bool has_code = layout->code.role != NULL;
    if (has_code) {
        buf_add_format(&query, "LOCK ONLY %s IN ACCESS SHARE MODE;", layout->quoted);
    }
    buf_add_text(&query, "SELECT " PG_LAYOUT_FINGERPRINT " FROM pg_class c WHERE c.oid = ");
    buf_add_quoted(&query, layout->quoted, '\'');
    buf_add_text(&query, "::regclass");
    buf_add_format(out, REFUSE " WHERE lockstep.%s(", has_code ? "ask" : "ask_when_planning");
    buf_add_quoted(out, buf_text(&query), '\'');
    buf_add_format(out, ") IS DISTINCT FROM %" PRId64, layout->fingerprint);
    if (!has_code) {
        buf_add_format(out, " OR EXISTS (SELECT FROM ONLY %s WHERE false)", layout->quoted);
    }
    buf_free(&query);
}

/* No change to a partition has its parent's statements planned again, so this asks each time. */
void pg_guard_write_for_partitions(struct buf *out, const struct pg_layout *layout)
{
    buf_add_format(out, REFUSE " FROM pg_class c WHERE c.oid = %" PRId64 "::oid", layout->oid);
    buf_add_format(out, " AND (" PG_UNIQUE_INDEXES("c.oid") " <> %" PRId64, layout->unique_indexes);
    buf_add_format(out, " OR " PG_FIRING_TRIGGERS("c.oid") " <> %" PRId64 ")",
                   layout->firing_triggers);
}
