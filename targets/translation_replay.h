/* Carries out a schema change at a target whose source is of the other kind, by comparing each
 * table's description from before with that from after. What the target already has is passed over,
 * so a stop can be mended by hand. */
#ifndef TARGETS_TRANSLATION_REPLAY_H
#define TARGETS_TRANSLATION_REPLAY_H

#include "targets/backend.h"
#include "targets/translation.h"

/* The way on from a change whose values were not sent. */
#define TRANSLATION_LOAD_HINT                                                                      \
    "skip the transaction, drop the table at the target, and load with --truncate"

/* One table's part of the change. */
struct alteration {
    struct target *target;
    const struct alterer *alterer;
    struct portable_schema *schema; /* For its arena and omissions. */
    struct portable_table *before;  /* Under the table's new name. */
    struct portable_table *after;
    const struct portable_table *held; /* The target's own, as it was before. */
    bool rows_follow;                  /* All of them, so the target's may go. */
    bool rows_are_due;                 /* A load must bring them. */
    bool needs_redefining;             /* Adding, dropping and renaming columns is not enough. */
    bool is_as_translated;             /* For the alterer's own use. */
    struct buf sql;
};

/* What one kind of target does besides its translator. */
struct alterer {
    enum sql_dialect source_dialect;
    const char *schema_prefix; /* Of a table's name in SQL. */
    /* Adds a name that is new to the target; ERROR_INPUT if it cannot have it. */
    bool (*write_name)(struct buf *out, const char *name, struct error *err);
    /* Refuses what it cannot do, before anything is done. May be NULL. */
    bool (*prepare)(struct alteration *alteration, struct error *err);
    /* Gives the existing rows the value that the source's have. It may set `needs_redefining`. */
    bool (*add_column)(struct alteration *alteration, const struct portable_column *column,
                       struct error *err);
    /* Once the table has the new columns: gives it their types, defaults, NOT NULL, and the key. */
    bool (*redefine)(struct alteration *alteration, struct error *err);
    /* Drops one of the target's indexes. */
    bool (*drop_index)(struct alteration *alteration, const struct portable_index *held,
                       struct error *err);
};

extern const struct alterer sqlite_alterer;
extern const struct alterer postgres_alterer;

/* Inside the round. */
bool translation_replay(struct target *target, const struct alterer *alterer,
                        const struct schema_change *change, struct error *err);

/* A new table may be at the target already, but not with rows. */
bool translation_check_unused(struct target *target, const char *table, struct error *err);

/* Whether the effect changes rows that are not sent: by giving a table a partition or taking one
 * away, and by changing how a type's values are written. */
bool translation_moves_rows(const struct schema_effect *effect);
bool translation_respells_values(const struct schema_change *change,
                                 const struct schema_effect *effect);

/* translation_alter.c */

/* Each does all for a table: one that has only an `after`, and one that the target has. */
bool alteration_create(struct alteration *alteration, struct error *err);
bool alteration_alter(struct alteration *alteration, struct error *err);

/* Adds `words` and the table's name to `sql`. */
void alteration_begin(struct alteration *alteration, const char *words);

/* Runs and empties `sql`. */
bool alteration_run(struct alteration *alteration, struct error *err);

/* Whether the primary key has other columns afterwards. */
bool alteration_changes_key(const struct alteration *alteration);

/* Whether the target's table has the primary key of `after` already. */
bool alteration_holds_key(const struct alteration *alteration);

/* The target's column of this name; NULL if it had none. */
const struct portable_column *alteration_find_held(const struct alteration *alteration,
                                                   const char *name);

#endif
