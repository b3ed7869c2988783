/* The values that Debezium packs into bytes, as PostgreSQL writes them. Each function adds to
 * `out`, and is false for what is no such value. */
#ifndef INPUT_DEBEZIUM_BINARY_TEXT_H
#define INPUT_DEBEZIUM_BINARY_TEXT_H

#include "base/buf.h"
#include "input/json/tree.h"

/* Two's complement, the highest byte first; divided by ten to the `scale`. It may have as many
 * digits as PostgreSQL's numeric. */
bool binary_text_decimal(struct buf *out, struct slice bytes, int64_t scale);

/* The lowest byte comes first. Zeros go in front, up to `width` bits. */
void binary_text_bits(struct buf *out, struct slice bytes, size_t width);

/* Well-known binary as the hex that PostGIS reads and writes. An `srid` of 0 is none. */
bool binary_text_geometry(struct buf *out, struct slice wkb, int64_t srid);

#endif
