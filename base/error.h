/* Errors as values: set where they happen, wrapped on the way up, reported once at the top.
 *
 * A function that can fail takes `struct error *` last and returns false or NULL. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <stdbool.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

enum error_kind {
    ERROR_NONE,
    ERROR_FAILED,       /* Exit 1. */
    ERROR_UNAVAILABLE,  /* Exit 1, and may pass: a lost connection, a full disk. */
    ERROR_INPUT,        /* Exit 2: bad usage or input, or a file that is not ours. */
    ERROR_INCONSISTENT, /* Exit 3. */
    ERROR_HELD,         /* Exit 4, and may pass: another process has the lock; a deadlock. */
    ERROR_FENCED,       /* Exit 4: a later epoch has taken over. */
    ERROR_TIMEOUT,      /* Exit 5. */
};

struct error {
    enum error_kind kind;
    char message[1024]; /* The object and the cause. Cut, at a character, if too long. */
    char hint[512];     /* What to do next; empty if there is nothing to add. */
};

/* Each of these is false, so that a function can end with `return error_set(...)`. Their
 * arguments may point into the error itself. */

/* error_set(err, kind, format, ...) replaces the error and clears its hint. */
#define error_set(...) (error_record(__VA_ARGS__), error_false())
/* error_errno(err, format, ...) appends errno's text. Lack of space is ERROR_UNAVAILABLE. */
#define error_errno(...) (error_record_errno(__VA_ARGS__), error_false())
/* error_wrap(err, format, ...) puts "context: " before the message. */
#define error_wrap(...) (error_record_context(__VA_ARGS__), error_false())
/* error_hint(err, format, ...) replaces the hint. */
#define error_hint(...) (error_record_hint(__VA_ARGS__), error_false())

/* Whether the same work may succeed later with nothing changed by us. */
bool error_is_transient(const struct error *err);

int error_exit_code(const struct error *err);

/* What the macros are made of. They are macros so that static analysis sees the false. */
void error_record(struct error *err, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3);
void error_record_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2);
void error_record_context(struct error *err, const char *format, ...) PRINTF_LIKE(2);
void error_record_hint(struct error *err, const char *format, ...) PRINTF_LIKE(2);

static inline bool error_false(void)
{
    return false;
}

#endif
