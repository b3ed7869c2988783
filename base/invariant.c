#include "base/invariant.h"

#include "base/log.h"

#include <stdlib.h>

void invariant_failed(const char *condition, const char *function, int line)
{
    struct error err;
    error_record(&err, ERROR_FAILED, "internal error in %s, line %d: expected %s", function, line,
                 condition);
    error_record_hint(&err, "this is a bug in Lockstep; please report it with this message");
    log_fatal(&err);
    abort();
}
