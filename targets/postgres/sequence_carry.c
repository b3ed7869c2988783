/* Gives a sequence the exact value of its namesake, in a switchover. */
#include "base/mem.h"
#include "targets/postgres/connection.h"

#include <stdlib.h>

/* A sequence that cycles has no "further", so it takes the source's value as it is. */
static bool advance(struct sql *db, const struct sequence_value *value, struct error *err)
{
    char *text = mem_format(
        "SELECT setval(seqrelid, $2, $3::int8 <> 0) FROM pg_sequence, %s"
        " WHERE seqrelid = $1::text::regclass AND (seqcycle OR sign(seqincrement::numeric) *"
        "  ($2::int8::numeric + $3::int8 * seqincrement - last_value"
        "   - is_called::int * seqincrement) > 0)",
        value->name);
    bool ok = sql_exec(
        db, text, SQL_ARGS(sql_text(value->name), sql_int(value->last), sql_int(value->is_used)),
        err);
    free(text);
    return ok;
}

bool pg_target_carry_sequence(struct target *target, const struct sequence_value *value,
                              bool rehearse, bool *exists, struct error *err)
{
    enum {
        ABSENT,
        DENIED,
        ALLOWED
    };
    int64_t state = ABSENT;
    if (!sql_query_int(target->db,
                       "SELECT 1 + (has_sequence_privilege(seqrelid, 'SELECT')"
                       " AND has_sequence_privilege(seqrelid, 'UPDATE'))::int"
                       " FROM pg_sequence WHERE seqrelid = to_regclass($1::text)",
                       SQL_ARGS(sql_text(value->name)), &state, err)) {
        return false;
    }
    *exists = state != ABSENT;
    if (state == DENIED) {
        error_record(err, ERROR_INPUT, "the target's user may not move it");
        return error_hint(err, "GRANT SELECT, UPDATE ON SEQUENCE %s TO that user", value->name);
    }
    return state == ABSENT || rehearse || advance(target->db, value, err);
}
