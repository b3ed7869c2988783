/* Bytes as text: base64 and hex. */
#ifndef MESSAGE_BINARY_H
#define MESSAGE_BINARY_H

#include "base/buf.h"

void binary_add_base64(struct buf *out, const char *bytes, size_t size);

/* In lower case, with nothing in front. */
void binary_add_hex(struct buf *out, const char *bytes, size_t size);

/* Each writes at most `size` bytes, and is false if the text is malformed. */

/* Takes the standard and the URL-safe alphabet, with or without padding and line breaks. */
bool binary_from_base64(const char *text, size_t size, char *bytes, size_t *byte_count);

/* Takes either letter case, with or without PostgreSQL's \x in front. */
bool binary_from_hex(const char *text, size_t size, char *bytes, size_t *byte_count);

#endif
