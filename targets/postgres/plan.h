/* How one source table maps onto its target table, and the statements prepared for it so far.
 *
 * A plan outlives transactions, and the table may be altered between them. So each transaction
 * that uses a plan first sends a guard, which locks the table and compares its fingerprint. */
#ifndef TARGETS_POSTGRES_PLAN_H
#define TARGETS_POSTGRES_PLAN_H

#include "base/buf.h"
#include "base/map.h"
#include "targets/fold.h"
#include "targets/postgres/connection.h"
#include "targets/postgres/layout.h"

/* What a statement does with a column. */
enum pg_use {
    PG_USE_WRITE = 1,
    PG_USE_MATCH = 2,
    PG_USE_MATCH_NULL = 4, /* Takes no parameter. */
};

/* What a statement does about a change. The first four count the rows that they changed or found.
 */
enum pg_purpose {
    PG_WRITE,
    PG_INSERT_IF_FREE, /* Not for a table with a deferrable index. */
    PG_FIND_IN_WAY,    /* Of an insert or an update. */
    PG_DELETE_IN_WAY,
    PG_WRITE_OR_FAIL, /* Fails unless it meets one row. For a shape that would suit a set. */
    PG_WRITE_SET,     /* Fails unless it meets a row for each change. */
    PG_VET_SET,       /* Fails unless the one column of its shape can hold each value. */
};

struct pg_plan_column {
    const struct pg_column *target; /* NULL if the target lacks it. */
    bool is_unique;                 /* It is a part of a unique index. */
};

struct pg_plan {
    const struct table *source;
    struct pg_layout layout;
    struct pg_plan_column *columns; /* One for each of the source's. */
    bool *in_primary_key;           /* Likewise. */
    bool has_deferrable;
    struct fold_rules rules;
    const struct pg_index *key_index; /* That of the rules' key; or NULL. */
    /* Identifies a statement: the uses of each source column, the operation, the purpose. */
    unsigned char *shape;
    struct map statements;
    char guard[32]; /* The name of its prepared statement; empty until there is one. */
    char partition_guard[32];
    struct arena arena;

    /* Of the open transaction. */
    bool in_use;
    struct pg_plan *next_in_use;
    struct buf written; /* See deferred.h. */
};

/* The OIDs of text, and of the arrays in which sets travel. */
#define PG_TEXT 25
#define PG_TEXT_ARRAY 1009
#define PG_INTEGER_ARRAY 1016

/* Where a parameter's value is in a change. */
struct pg_slot {
    size_t column;
    bool from_key;
    Oid type;
};

struct pg_statement {
    struct pg_plan *plan;
    enum change_op op;
    const char *role; /* As whom it runs in the sandbox; or NULL. */
    bool returns_ctid;
    char name[32];
    int slot_count;
    struct pg_slot slots[];
};

struct pg_plans *pg_plans_new(void);
void pg_plans_free(struct pg_plans *plans);

/* With the pipeline closed: forgets every plan. */
void pg_plans_clear(struct pg_plans *plans);

/* Those that the open transaction has used, linked by `next_in_use`. */
struct pg_plan *pg_plans_in_use(const struct pg_plans *plans);
void pg_plans_end_transaction(struct pg_plans *plans);

/* Before the commit: sends the guards again. Only a write's lock keeps out a new index or trigger,
 * so one may have come since the first. ERROR_FENCED if the transaction was scheduled without
 * knowing of it. */
bool pg_plans_confirm(struct pg_target *connection, struct error *err);

/* Valid until the transaction ends. With `fresh`, its first use in one reads the catalog again, so
 * that an error speaks of the table as it is now, and suspends its NOT VALID constraints. */
struct pg_plan *pg_plan_for(struct pg_target *connection, const struct table *source, bool fresh,
                            struct error *err);

/* Sets the uses in `plan->shape` for a change. A column that the target lacks is an error. */
bool pg_plan_shape(struct pg_target *connection, struct pg_plan *plan, const struct change *change,
                   struct error *err);

bool pg_plan_has_shape(const struct pg_plan *plan, const struct change *change);

/* A judge's `failure`, with a plan for its context. */
void pg_plan_name_table(void *context, const PGresult *result, struct error *err);

/* The statement for that shape, sent to be prepared if it is new. Valid until its results are in.
 */
struct pg_statement *pg_plan_statement(struct pg_target *connection, struct pg_plan *plan,
                                       enum change_op op, enum pg_purpose purpose,
                                       struct error *err);

/* Converts a change's values into the statement's parameters, which last until the next call. */
bool pg_plan_bind(struct pg_target *connection, const struct pg_statement *statement,
                  const struct change *change, struct pg_params *params, struct error *err);

#endif
