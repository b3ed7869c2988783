/* Turns the log's record of a statement into a schema change. No I/O. */
#ifndef SOURCES_POSTGRES_DDL_STATEMENT_RECORD_H
#define SOURCES_POSTGRES_DDL_STATEMENT_RECORD_H

#include "message/change.h"
#include "sources/postgres/ddl/split.h"

#include <jansson.h>

/* What the transaction's earlier records have left for the next. Start from {0}. */
struct statement_reader {
    char *text; /* A text that holds many statements is logged only with the first. */
    char *text_id;
    struct statements statements;
    json_t *dropped;
};

/* `text` may be NULL. A statement that cannot be made out is sent with a refusal. */
bool statement_record_send(struct statement_reader *reader, const json_t *record,
                           const struct value *text, const struct change_sink *sink,
                           struct table_set *tables, struct error *err);

void statement_reader_reset(struct statement_reader *reader);

#endif
