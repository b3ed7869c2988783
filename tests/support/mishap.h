/* What can happen to the bank of bank.h before a failover. */
#ifndef TESTS_SUPPORT_MISHAP_H
#define TESTS_SUPPORT_MISHAP_H

#include "tests/support/bank.h"

#include <sqlite3.h>

/* Feeds each queue the stream from its start, as far as the transaction given for it. */
void mishap_cut_feeds(const struct bank_stream *stream, size_t accounts, size_t tellers,
                      size_t history);

/* Deletes a queue's files. */
void mishap_lose_queue(const char *queue);

/* Overwrites the frames of a queue that reach above `lsn`. */
void mishap_damage_queue(const char *queue, lsn_t lsn);

/* Takes a SQLite file's write lock as another program would, until the result is closed. */
sqlite3 *mishap_lock(const char *path);

#endif
