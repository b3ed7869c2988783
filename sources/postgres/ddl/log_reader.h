/* Merges the records of lockstep_source.log with a transaction's rows, into what a sink expects.
 *
 *   start      rows follow that belong after the statement, or that an extension's script writes
 *   dropped    what the next statement has dropped by name
 *   statement  what ran, by whom, and with what result; its body is the text that holds it
 *   skipped    ends a `start` or a `dropped` whose statement is not replicated
 *   truncate   of a partition, or of a table whose rows follow
 *   rows       of a table that was rewritten
 *   withheld   updates and deletes are not published from here on, because of a table
 *   published  they are again, in the same transaction */
#ifndef SOURCES_POSTGRES_DDL_LOG_READER_H
#define SOURCES_POSTGRES_DDL_LOG_READER_H

#include "base/map.h"
#include "sources/postgres/ddl/spool.h"
#include "sources/postgres/ddl/statement_record.h"

/* Start from `sink` and `tables` alone. */
struct log_reader {
    struct change_sink sink; /* Its commit is not called. */
    struct table_set *tables;
    struct statement_reader statements;
    struct change_spool spool;
    size_t open_creations; /* CREATE TABLE AS that have started and not ended. */
    bool is_in_extension;
    struct map emptied; /* The tables that were truncated since the last other change. */
    json_t *withheld;   /* That record, while updates or deletes may be missing since. */
};

/* A row of the log, with `count` values. */
bool log_reader_take_record(struct log_reader *reader, const struct value *row, size_t count,
                            struct error *err);

/* A change to any other table. */
bool log_reader_take_change(struct log_reader *reader, const struct change *change,
                            struct error *err);

/* Before each commit. ERROR_INCONSISTENT if the log lacks changes from this transaction on. */
bool log_reader_finish(struct log_reader *reader, struct error *err);
void log_reader_free(struct log_reader *reader);

#endif
