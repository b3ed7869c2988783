/* What the text of a date or a time says. PostgreSQL reads it into a type that lacks one of these
 * parts by dropping that part without a word. */
#ifndef TARGETS_POSTGRES_MOMENT_H
#define TARGETS_POSTGRES_MOMENT_H

#include <stdbool.h>
#include <stddef.h>

struct pg_moment {
    bool has_date;        /* Before a time. */
    bool has_time_of_day; /* Other than midnight. */
    bool has_zone;        /* Other than UTC. */
};

/* Text with no time in it has none of them. Whether it is valid is left to the server. */
struct pg_moment pg_moment_read(const char *text, size_t size);

/* Whether it begins with a date such as 02/01/2026, whose second number could be the month. The
 * server would take the first for the month. */
bool pg_moment_is_ambiguous(const char *text, size_t size);

#endif
