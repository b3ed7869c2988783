/* Makes the file ready for the application: AUTOINCREMENT counters, and full-text indexes. */
#include "targets/sqlite/connection.h"
#include "targets/sqlite/text_index.h"

/* Only a table with AUTOINCREMENT has a sequence, and its row appears with its first insert. */
bool sqlite_target_carry_sequence(struct target *target, const struct sequence_value *value,
                                  bool rehearse, bool *exists, struct error *err)
{
    *exists = sqlite_has_autoincrement(target->db, value->name);
    const struct sql_arg *args = SQL_ARGS(sql_text(value->name), sql_int(value->last));
    return !*exists || rehearse ||
           (sql_exec(target->db,
                     "UPDATE sqlite_sequence SET seq = max(seq, $2) WHERE name = $1 COLLATE NOCASE",
                     args, err) &&
            (sql_changed(target->db) > 0 ||
             sql_exec(target->db,
                      "INSERT INTO sqlite_sequence SELECT name, $2 FROM sqlite_schema"
                      " WHERE type = 'table' AND name = $1 COLLATE NOCASE",
                      args, err)));
}

bool sqlite_target_promote(struct target *target, const struct promotion_request *request,
                           struct arena *arena, struct promotion *promotion, struct error *err)
{
    (void)arena, (void)promotion;
    /* The application keeps the indexes up by then, and a rebuild would shut out its writes. */
    if (request->is_finished) {
        return true;
    }
    return sql_begin(target->db, SQL_WRITE, err) &&
           sql_finish(target->db, text_index_rebuild_all(target->db, err), err);
}
