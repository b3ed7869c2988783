/* What the two versions of wal2json's output share. */
#ifndef INPUT_JSON_WAL2JSON_H
#define INPUT_JSON_WAL2JSON_H

#include "input/json/draft.h"

/* Sets a column of the draft, decoding a bytea. `type` may be NULL. */
bool wal2json_set(struct draft *draft, enum side side, const struct node *name,
                  const struct node *type, const struct node *value, struct error *err);

/* These set the error and return false. */
bool wal2json_refuse_no_lsn(struct error *err);
bool wal2json_refuse_no_key(enum change_op op, const struct node *table, const char *field,
                            struct error *err);

#endif
