/* Writes changes and transactions in Lockstep's input format, so that `put` reads back the same. */
#ifndef MESSAGE_JSON_WRITE_H
#define MESSAGE_JSON_WRITE_H

#include "base/buf.h"
#include "message/change.h"

/* {"op":"update","table":"t","key":{...},"row":{...}} */
void json_write_change(struct buf *out, const struct change *change);

/* {"id":1}: the values that are not absent. */
void json_write_values(struct buf *out, const struct table *table, const struct value *values);

/* One line with its newline. LSN_NONE writes a part of a long transaction, "more": true. */
void json_write_line(struct buf *out, lsn_t lsn, int64_t time_us, const struct change *changes,
                     size_t count);

/* Its brace, and the fields before "changes". */
void json_write_line_start(struct buf *out, lsn_t lsn, int64_t time_us);

#endif
