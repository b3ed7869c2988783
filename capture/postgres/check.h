/* Each function keeps the contract of its namesake in source.h. */
#ifndef CAPTURE_POSTGRES_CHECK_H
#define CAPTURE_POSTGRES_CHECK_H

#include "capture/postgres/connection.h"

void pg_source_check(struct source *base, const struct definitions *tables, bool will_load,
                     struct checklist *list);

#endif
