/* source_list_tables for a SQLite file. */
#ifndef SOURCES_SQLITE_LISTING_H
#define SOURCES_SQLITE_LISTING_H

#include "sources/sqlite/file.h"

bool sqlite_source_list_tables(struct source *source, struct definitions *tables,
                               struct error *err);

#endif
