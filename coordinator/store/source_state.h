/* What the control store knows of a group's source: its slots, its tracked tables, and how far
 * loading has come. `load_due`, `loading` and the source's identity are read through the group
 * state.
 *
 * A function makes its own durable write, unless it says that it runs inside one. */
#ifndef COORDINATOR_STORE_SOURCE_STATE_H
#define COORDINATOR_STORE_SOURCE_STATE_H

#include "base/arena.h"
#include "coordinator/store/group_state.h"

/* One for each capture that has run: `name` is the group or the queue that it feeds. */
struct source_state_slot {
    const char *name;
    bool made;       /* The source should have this slot. Otherwise the row only holds an error. */
    lsn_t floor_lsn; /* A load covers what lies at or below it, so capture may start there. */
    bool stopped;    /* By `last_error`, which trying again will not cure. */
    const char *last_error; /* NULL if all is well. */
    const char *last_hint;
    const char *warning; /* NULL if there is none. */
    int64_t held_bytes;  /* Of the source's log, when it was last measured. */
    /* For a source that only streams. */
    const char *position; /* Where to read on after `position_lsn`; NULL if none is kept. */
    lsn_t position_lsn;
    lsn_t first_lsn; /* Of its first transaction, which is the load. */
};

/* A table whose changes the source logs for the group. */
struct source_state_table {
    const char *name;
    bool loaded;
    bool copied;             /* Loaded by a copy, of which the target has a record; not by trust. */
    const char *fingerprint; /* NULL if none has been taken. */
    const char *diverged;    /* What has happened to it that was not logged; NULL if nothing. */
};

/* Start from {0}, and free it even after a failure. */
struct source_state {
    struct source_state_slot *slots; /* By name. */
    size_t slot_count;
    struct source_state_table *tables; /* By name. */
    size_t table_count;
    lsn_t routed_lsn;       /* `tables` follow no schema change above it. */
    const char *load_error; /* Why the last load failed; NULL if it did not. */
    const char *load_hint;
    bool load_stopped;  /* By `load_error`, which trying again will not cure. */
    bool replaces_rows; /* The snapshot of a source that only streams begins by truncating. */
    struct arena arena;
};

bool source_state_read(struct control *control, const char *group, struct source_state *state,
                       struct error *err);
void source_state_free(struct source_state *state);

/* NULL if there is no such row. */
const struct source_state_slot *source_state_slot(const struct source_state *state,
                                                  const char *name);
const struct source_state_table *source_state_table(const struct source_state *state,
                                                    const char *name);

/* Loading. Each of these raises the generation and wakes the group. */

/* Gates a queue's apply, or with a group's name that of all its queues, and makes a load due. Then
 * call generation_await with *generation. */
bool source_state_begin_load(struct control *control, const char *group, const char *name,
                             int64_t *generation, struct error *err);

/* Lets a gated queue apply, and resumes it if it has stopped, while the load stays due. The target
 * must have its tables that are not loaded on record as COPY_PENDING. */
bool source_state_lift_gate(struct control *control, const char *group, const char *queue,
                            struct error *err);

bool source_state_set_loaded(struct control *control, const char *group, const char *table,
                             struct error *err);

/* This also gates every queue that claims one of the tables, and makes a load due. */
bool source_state_set_unloaded(struct control *control, const char *group,
                               const char *const *tables, size_t count, struct error *err);

/* Lets every queue apply that has no tracked table left to copy. If none has, the load is no longer
 * due, unless routing has changed since `load_requests` was read from the group state that the load
 * used.
 */
bool source_state_end_load(struct control *control, const char *group, int64_t load_requests,
                           struct error *err);

/* A source that only streams. */

/* By its URL; or by its identity, if this host cannot follow the URL. */
bool source_state_only_streams(const struct control *control, const struct group_state *group);

/* ERROR_INPUT, naming the procedure, for such a source. */
bool source_state_check_readable(const struct control *control, const struct group_state *group,
                                 const char *procedure, struct error *err);

/* Sets the error for a claimed table that is not loaded, and is false. */
bool source_state_refuse_left_out(const char *group, const char *table, struct error *err);

/* Neither changes a slot that is not made, so a capture cannot outlast a restart. */
bool source_state_keep_position(struct control *control, const char *group, const char *slot,
                                lsn_t lsn, const char *position, struct error *err);
bool source_state_keep_first(struct control *control, const char *group, const char *slot,
                             lsn_t lsn, struct error *err);

/* The queues have passed a change that they lack. A new snapshot clears the mark. */
bool source_state_mark_diverged(struct control *control, const char *group, const char *reason,
                                struct error *err);

/* Lets the queues apply the snapshot, while the load stays due. Raises the generation. */
bool source_state_admit_stream(struct control *control, const char *group, struct error *err);

/* Forgets the source and its positions, and makes a load due whose snapshot replaces the target's
 * rows. A repeat may use the same snapshot again. Raises the generation. */
bool source_state_restart_stream(struct control *control, const char *group, bool is_repeat,
                                 struct error *err);

/* Reports. None raises the generation. */

/* With a NULL `cause`, clears the error. */
bool source_state_report_load(struct control *control, const char *group, const struct error *cause,
                              struct error *err);
bool source_state_report_capture(struct control *control, const char *group, const char *slot,
                                 const struct error *cause, bool stopped, struct error *err);

/* Not flushed. `warning` may be NULL. */
bool source_state_report_slot(struct control *control, const char *group, const char *slot,
                              int64_t held_bytes, const char *warning, struct error *err);

/* Replaces the fingerprint only if it still is `earlier`, which may be NULL: a load may have taken
 * a new one meanwhile. If it does, a `reason` that is not NULL marks the table, and with
 * it the group, diverged. An earlier reason is kept. */
bool source_state_swap_fingerprint(struct control *control, const char *group, const char *table,
                                   const char *earlier, const char *current, const char *reason,
                                   struct error *err);

/* Inside a write on the group. */

/* After a change to routing or to the source's URL; the caller raises the generation. A table that
 * no queue claims any more stops counting as loaded, since its changes are left out from now on. If
 * the change `may_add` tables and the group has a source, a load becomes due. */
bool source_state_reroute(struct control *control, const char *group, bool may_add,
                          struct error *err);

/* The operator's word that the target holds the tracked tables, or before the first set-up all the
 * claimed ones. The caller raises the generation. */
bool source_state_trust(struct control *control, const char *group, struct error *err);

/* For a group declared again over an earlier set-up, once its tables are recorded: gates just the
 * queues that have some left to copy. A load is due for those, or if it `lacks_tables`. */
bool source_state_resume(struct control *control, const char *group, bool lacks_tables,
                         struct error *err);

/* Every table has to be copied again, every queue is gated, and the group counts as not set up.
 * The caller raises the generation. */
bool source_state_reset(struct control *control, const char *group, struct error *err);

/* The caller raises the generation. */
bool source_state_put_identity(struct control *control, const char *group, const char *identity,
                               struct error *err);

/* Adds a table or replaces its row. */
bool source_state_put_table(struct control *control, const char *group,
                            const struct source_state_table *table, struct error *err);
bool source_state_delete_table(struct control *control, const char *group, const char *table,
                               struct error *err);

/* Records that the slot is made, and clears its error; or with `made` false, that it is not. */
bool source_state_put_slot(struct control *control, const char *group, const char *slot, bool made,
                           lsn_t floor_lsn, struct error *err);
bool source_state_delete_slot(struct control *control, const char *group, const char *slot,
                              struct error *err);

#endif
