#include "targets/postgres/missing.h"

#include "base/text.h"
#include "message/carried_definition.h"
#include "targets/missing_column.h"
#include "targets/translation.h"

#include <ctype.h>
#include <string.h>

static const char *type_for_value(const struct value *sample)
{
    static const char *const types[] = {
        [VALUE_ABSENT] = "text", [VALUE_NULL] = "text",       [VALUE_BOOL] = "boolean",
        [VALUE_INT] = "bigint",  [VALUE_DECIMAL] = "numeric", [VALUE_FLOAT] = "double precision",
        [VALUE_TEXT] = "text",   [VALUE_BYTES] = "bytea",
    };
    return types[sample != NULL ? sample->kind : VALUE_ABSENT];
}

/* The type's name comes with the input, and ends up in a command that somebody will run. So it is
 * shown only if the server reads it as one type. Asking about what is not even a name is an error.
 */
static bool is_type(struct sql *db, const char *type)
{
    struct error ignored;
    int64_t answer = 0;
    return strpbrk(type, ";-/\\`") == NULL &&
           sql_script(db, "SET LOCAL search_path = pg_catalog, public", &ignored) &&
           sql_query_int(db, "SELECT (to_regtype($1) IS NOT NULL OR strpos($1, '.') > 0)::int",
                         SQL_ARGS(sql_text(type)), &answer, &ignored) &&
           answer != 0;
}

/* SQLite reports INTEGER and REAL in capitals, and means wider types by them than PostgreSQL. */
static const char *type_to_add(struct sql *db, const char *type, const struct value *sample)
{
    if (type[0] == '\0' || type_has_no_schema(type) || text_equal(type, TYPE_BYTES_OR_TEXT)) {
        return type_for_value(sample);
    }
    return !isupper((unsigned char)type[0]) && is_type(db, type)
               ? type
               : translation_type_for_postgres(type);
}

bool pg_report_missing(struct sql *db, const struct pg_layout *layout, const struct column *column,
                       const struct value *sample, struct error *err)
{
    return target_fail_missing_column(layout->name, column->name,
                                      type_to_add(db, column->type, sample), err);
}
