/* Log lines on standard error, each in one write so that processes can share it. Control
 * characters in a message are escaped: users' text cannot forge a line. Safe from any thread. */
#ifndef BASE_LOG_H
#define BASE_LOG_H

#include "base/error.h"

/* "TIME info: message" */
void log_info(const char *format, ...) PRINTF_LIKE(1);
void log_warning(const char *format, ...) PRINTF_LIKE(1);

/* An error that the process outlives, with its hint. */
void log_error(const struct error *err);

/* The error that ends a command: "lockstep: message", then "hint: ...". */
void log_fatal(const struct error *err);

#endif
