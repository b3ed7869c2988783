/* Log lines on standard error, each in one write so that processes can share it. Control
 * characters in a message are escaped: users' text cannot forge a line. Safe from any thread. */
#ifndef BASE_LOG_H
#define BASE_LOG_H

#include "base/error.h"

/* Call it before there are threads. With `json`, each entry is one object on one line. `command`
 * is static, and plain words; NULL if none is known. */
void log_configure(bool json, const char *command);

/* Whether progress may be drawn in place: standard error is a terminal, and the log is text. */
bool log_is_interactive(void);

/* "TIME info: message" */
void log_info(const char *format, ...) PRINTF_LIKE(1);
void log_warning(const char *format, ...) PRINTF_LIKE(1);

/* An error that the process outlives, with its hint. */
void log_error(const struct error *err);

/* The error that ends a command: "lockstep: message", then "hint: ...". */
void log_fatal(const struct error *err);

/* Like log_fatal, but allocates nothing: for a signal handler, or when memory has run out. Both
 * texts are short, and need no escaping; `hint` may be NULL. */
void log_last_words(const char *message, const char *hint);

#endif
