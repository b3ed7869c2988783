/* What each format makes of a line. */
#ifndef INPUT_JSON_DIALECT_H
#define INPUT_JSON_DIALECT_H

#include "input/json/draft.h"

/* The transaction being read. All zero between transactions. */
struct pending {
    bool open;        /* Its first line is read and its last is not. */
    bool has_changes; /* wal2json 1: its list holds more than messages. */
    bool complete;    /* The line just read commits it. */
    lsn_t lsn;
    int64_t time_us;
};

/* A `_change` function takes one element of a line's list of changes; a `_line` function takes the
 * line afterwards. */

bool native_change(struct draft *draft, const struct node *object, struct error *err);
bool native_line(struct pending *pending, const struct node *line, struct error *err);

bool wal2json_v1_change(struct draft *draft, struct pending *pending, const struct node *object,
                        struct error *err);
bool wal2json_v1_line(struct pending *pending, const struct node *line, struct error *err);

/* Version 2 has no lists: a line is one change, or a boundary. */
bool wal2json_v2_line(struct draft *draft, struct pending *pending, const struct node *line,
                      struct error *err);

#endif
