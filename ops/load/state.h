/* What the files of a load share. */
#ifndef OPS_LOAD_STATE_H
#define OPS_LOAD_STATE_H

#include "capture/schema_guard.h"
#include "capture/source_setup.h"
#include "coordinator/store/load_request.h"
#include "ops/load/load.h"
#include "targets/copies.h"

/* For source_state_end_load: a count of requests that no group has. */
#define LOAD_STAYS_DUE INT64_C(-1)

enum load_step {
    LOAD_NOTHING, /* It is loaded. */
    LOAD_RECORD,  /* A load committed its copy, and was killed before recording that. */
    LOAD_COPY,
    LOAD_LATER, /* It is due, but was not asked for. */
};

struct load_table {
    const struct definition *definition;
    const char *name;
    const char *queue;
    enum load_step step;
    bool replace;
    const struct requested_table *requested; /* An earlier load's; NULL if there is none. */
};

struct load {
    struct control *control;
    const struct load_options *options;
    const char *group;
    int timeout_ms;
    struct group_state *group_state; /* As the load found it. */
    struct url source_url;
    struct url target_url;
    struct source *source;
    struct target *target;

    struct definitions claimed;
    struct load_table *tables; /* One for each of `claimed`. */
    bool start_over;           /* The slot is lost, or the source is another. */
    bool has_gap;     /* It is a first load because changes are lost, perhaps with migrations. */
    bool is_first;    /* The target keeps nothing, and nothing queued can be applied to it. */
    bool is_repeat;   /* An earlier try of this load has stored what it is to replace. */
    bool is_outdated; /* The plan no longer fits. */
    struct schema_guard guard; /* Begun once the load is prepared. */
    struct arena arena;
};

/* load.c */

struct target_options load_target_options(const struct load *load);

/* plan.c */

/* Decides each table's step, or refuses. Changes nothing. */
bool load_plan(struct load *load, struct error *err);

/* Refuses a table in which an ignored column may have been renamed unseen. */
bool load_check_column_versions(const struct load *load, struct error *err);

/* Refuses a `target` that has missed a migration after which the copied rows would stay wrong. */
bool load_check_gap(const struct load *load, struct target *target, struct error *err);

size_t load_count(const struct load *load, enum load_step step);

/* The definitions of the tables to copy. They borrow from the load: do not free them. */
struct definitions load_due_definitions(struct load *load);

/* prepare.c */

/* Records that the table's copy has committed. */
bool load_record(struct control *control, const char *group, const char *table, struct error *err);

/* Stores which tables are to be copied, and whether in place of their rows. */
bool load_store_request(struct load *load, int64_t armed_at, struct error *err);

/* Drops the finished ranges of tables that are no longer due, or are to start afresh. */
bool load_drop_shadows(struct load *load, struct error *err);

/* Afterwards the source logs the tables to copy, nothing can be applied to them, and the target
 * remembers no copy of them. */
bool load_prepare(struct load *load, struct error *err);

/* catch_up.c */

/* Brings the target to the guarded schema, without the tables to copy. Plan anew afterwards. */
bool load_catch_up(struct load *load, struct error *err);

/* snapshot.c */

bool load_copy_tables(struct load *load, struct load_report *report, struct error *err);

/* finish.c */

/* With `is_all_there_is`, the load has no table to copy. */
bool load_copy_large_objects(struct load *load, bool is_all_there_is, struct error *err);
bool load_finish(struct load *load, struct error *err);

/* copy.c */

bool load_copy(struct load *load, struct source_snapshot *snapshot, struct load_report *report,
               struct error *err);

#endif
