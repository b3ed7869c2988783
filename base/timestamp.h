/* Wall-clock times as text. */
#ifndef BASE_TIMESTAMP_H
#define BASE_TIMESTAMP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct timestamp_text {
    char text[32];
};

/* Reads ISO 8601 as people and databases write it: extended or basic; T, t or a space; with or
 * without seconds; a fraction of any length after a point or comma; Z, z, UTC, +hh, +hhmm,
 * +hh:mm or +hh:mm:ss, perhaps after a space; or a date alone. No zone means UTC. In UTC, the
 * year must be from 1 to 9999. */
bool timestamp_parse(const char *text, size_t size, int64_t *time_us);

/* 2026-03-01T10:00:00.123456Z */
struct timestamp_text timestamp_iso(int64_t time_us);

/* 2026-03-01 10:00:00.123456, which sorts against SQLite's datetime(). */
struct timestamp_text timestamp_sql(int64_t time_us);

#endif
