/* Values for the JSON documents that commands print. Each is a new reference, and never NULL. */
#ifndef OPS_COMMON_DOCUMENT_H
#define OPS_COMMON_DOCUMENT_H

#include "base/lsn.h"

#include <jansson.h>

/* A decimal string, since JSON readers round large numbers. */
json_t *document_lsn(lsn_t lsn);

/* NULL is null. In text that is not UTF-8, such as some paths, bytes past ASCII become "?". */
json_t *document_text(const char *text);

/* With its secrets masked. NULL is null. */
json_t *document_url(const char *stored);

/* ISO 8601; 0 is null. */
json_t *document_time(int64_t time_us);

/* Rounded to the millisecond. */
json_t *document_seconds(double seconds);

/* Writes a document and a newline to standard output, and releases it. */
void document_print(json_t *document, bool indented);

#endif
