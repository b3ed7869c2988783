/* Finds the objects of a script whose creation can run a lesser role's code. No I/O.
 *
 * The server folds the immutable calls of an index, a generated column, a partition key or a check
 * that it validates, and does so again whenever it plans a query of that table. It also runs a
 * domain's checks to read a constant, in any expression. */
#ifndef TARGETS_POSTGRES_SCRIPT_CODE_H
#define TARGETS_POSTGRES_SCRIPT_CODE_H

#include "targets/postgres/script.h"

enum pg_code_use {
    PG_CODE_UNUSED,
    PG_CODE_NEARBY, /* Its table has such code, which only the table's owner could have put there.
                     */
    PG_CODE_RUN,
};

/* `is_lesser` tells it of each object's owner. The caller frees the result, one for each object. */
enum pg_code_use *pg_script_code(const struct pg_script *script, const bool *is_lesser);

/* Whether the object would lend its owner's rights to whoever wrote it. */
bool pg_script_holds_code(const struct pg_script *script, const struct pg_object *object);

#endif
