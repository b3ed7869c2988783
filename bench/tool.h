/* What the benchmark programs share. A failure ends the program: its figure would be worthless. */
#ifndef BENCH_TOOL_H
#define BENCH_TOOL_H

#include "base/error.h"

#include <sqlite3.h>
#include <stdint.h>

_Noreturn void tool_fail(const char *format, ...) PRINTF_LIKE(1);

/* A command-line argument that must be a number above zero. */
int64_t tool_count(const char *text);

/* The file must exist. */
sqlite3 *tool_open(const char *path);

void tool_exec(sqlite3 *db, const char *statements);
sqlite3_stmt *tool_prepare(sqlite3 *db, const char *text);

/* Runs and resets it. Returns the first column of its first row, or 0. */
int64_t tool_run(sqlite3_stmt *statement);

#endif
