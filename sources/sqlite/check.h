/* Advice for the operator. Each function keeps the contract of its namesake in source.h. */
#ifndef SOURCES_SQLITE_CHECK_H
#define SOURCES_SQLITE_CHECK_H

#include "sources/sqlite/file.h"

void sqlite_source_check(struct source *source, const struct definitions *tables, bool will_load,
                         struct checklist *list);
char *sqlite_source_removal_steps(const struct source_options *options);

#endif
