/* source_list_tables for a SQLite file. */
#ifndef CAPTURE_SQLITE_LISTING_H
#define CAPTURE_SQLITE_LISTING_H

#include "capture/sqlite/file.h"

bool lite_list_tables(struct source *source, struct definitions *tables, struct error *err);

#endif
