/* PQcancel, which by itself waits for ever for a frozen server to hang up. */
#ifndef DB_POSTGRES_CANCEL_H
#define DB_POSTGRES_CANCEL_H

#include "db/postgres.h"

struct postgres_cancel;

struct postgres_cancel *postgres_cancel_new(struct sql *db);
void postgres_cancel_free(struct postgres_cancel *cancel);

/* From any one thread. Waits a second at most, and does nothing while a request is unanswered. */
void postgres_cancel_request(struct postgres_cancel *cancel);

#endif
