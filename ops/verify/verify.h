/* Compares a group's source and target at one LSN while the source takes writes, and repairs what
 * differs. It may be killed anywhere. */
#ifndef OPS_VERIFY_VERIFY_H
#define OPS_VERIFY_VERIFY_H

#include "base/arena.h"
#include "base/lsn.h"
#include "coordinator/rules/table_list.h"
#include "coordinator/store/control.h"
#include "message/facts.h"

#define VERIFY_MAX_LISTED 100 /* Differences, for each table. */

struct verify_options {
    const char *group;
    struct table_list tables; /* Names or globs; empty for every table that a queue claims. */
    bool repair;
    int timeout_ms; /* For each wait: for a lock, or for the group to reach the LSN. */
};

enum verify_kind {
    VERIFY_MISSING, /* Only the source has the row. */
    VERIFY_EXTRA,   /* Only the target has. */
    VERIFY_CHANGED,
    VERIFY_KIND_COUNT,
};

struct verify_difference {
    enum verify_kind kind;
    const char *key; /* A JSON object, with long values cut; the whole row if there is no key. */
    int64_t count;   /* More than one for twins. */
    const char **columns; /* Those that changed. */
    size_t column_count;
};

struct verify_table {
    const char *name;
    const char *queue;
    const char *problem; /* Why its rows were not compared, or not repaired; or NULL. */
    const char *fix;
    int64_t source_rows;
    int64_t target_rows;
    int64_t counts[VERIFY_KIND_COUNT];
    struct verify_difference *listed; /* By key. */
    size_t listed_count;
    bool repaired; /* The differences above were repaired, and it was then found equal. */
};

/* Start from {0}, and free `schema` and the arena even after a failure. */
struct verify_report {
    lsn_t lsn;
    lsn_t repair_lsn;            /* LSN_NONE if nothing was repaired. */
    const char *gap;             /* Why the group had to start from a new slot; or NULL. */
    lsn_t failover_lsn;          /* LSN_NONE unless the group has failed over. */
    struct verify_table *tables; /* By name. */
    size_t table_count;
    struct facts schema;  /* What the schema audit has found. */
    const char **resumed; /* Stopped queues that the repair has set going. */
    size_t resumed_count;
    const char *cleared;  /* The divergence that this has cleared; or NULL. */
    const char *diverged; /* The one that stands; or NULL. */
    double seconds;
    struct arena arena;
};

/* Differences are no failure: they are in the report. Progress goes to standard error. */
bool verify_run(struct control *control, const struct verify_options *options,
                struct verify_report *report, struct error *err);

/* "missing", "extra" or "changed". */
const char *verify_kind_name(enum verify_kind kind);

int64_t verify_difference_count(const struct verify_table *table);

/* As things stand, after any repair. */
bool verify_table_is_equal(const struct verify_table *table);
size_t verify_unequal_count(const struct verify_report *report);

#endif
