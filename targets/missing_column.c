#include "targets/missing_column.h"

bool target_fail_missing_column(const char *table, const char *column, const char *type,
                                struct error *err)
{
    error_record(err, ERROR_FAILED, "table %s has no column \"%s\"", table, column);
    return error_hint(err,
                      "repeat the source's migration at the target: if the column was renamed, "
                      "rename it; if it is new, add it%s%s with the default that the source's "
                      "older rows got",
                      *type != '\0' ? " as " : "", type);
}
