/* Reads a change stream of JSON lines, pushed to it in pieces of any size. docs/reference/input.md
 * gives the formats. The order of LSNs and the routing of tables are the sink's business.
 *
 * A line is handed on as soon as its newline arrives. A commit reaches the sink only once its whole
 * line is known to be good; changes may reach it earlier, so after a failure the caller must abort
 * the sink's open transaction. */
#ifndef INPUT_JSON_READ_H
#define INPUT_JSON_READ_H

#include "base/mem.h"
#include "message/change.h"

#define JSON_MAX_LINE_SIZE (64 * MEBIBYTE)
#define JSON_MAX_DEPTH 64
#define JSON_MAX_NAME_SIZE 255 /* Of a column, or a table with its schema, in bytes. */

enum json_format {
    JSON_FORMAT_AUTO, /* Decided by the first line. */
    JSON_FORMAT_LOCKSTEP,
    JSON_FORMAT_WAL2JSON, /* Version 1 or 2. */
    JSON_FORMAT_DEBEZIUM, /* Not for this reader: see input/kcat_read.h. */
};

/* "auto", "lockstep", "wal2json" or "debezium", in any letter case. */
bool json_format_parse(const char *name, enum json_format *format, struct error *err);

struct json_reader;

/* Copies `sink`. `tables` must outlive the reader. */
struct json_reader *json_reader_new(enum json_format format, struct table_set *tables,
                                    const struct change_sink *sink);
void json_reader_free(struct json_reader *reader);

/* Whether errors leave out the text of a line that is not JSON, which may hold any value. */
void json_reader_hide_text(struct json_reader *reader, bool hides);

/* Bad input is ERROR_INPUT, "line N: cause". An error from the sink keeps its kind and hint, and
 * gains the line. After a failure the reader can only be freed. */
bool json_reader_feed(struct json_reader *reader, const void *data, size_t size, struct error *err);

/* The end of the input: reads a last line that has no newline, and fails if a transaction is then
 * still open. */
bool json_reader_finish(struct json_reader *reader, struct error *err);

#endif
