/* The steps from what a control store holds to what a file says. For the files behind config.h. */
#ifndef OPS_CONFIG_PLAN_H
#define OPS_CONFIG_PLAN_H

#include "ops/config/config.h"

#define CONFIG_VERSION 2
#define CONFIG_COLUMN_COUNT 2

/* The settings that always have a stored value, and count as set if it is not the inherited one. */
extern const char *const config_columns[CONFIG_COLUMN_COUNT];

/* Whether a setting is a URL given as file:PATH. */
bool config_is_file(const struct assignment *setting);

enum step_kind {
    STEP_CREATE_GROUP,
    STEP_ADD_QUEUE,
    STEP_MODIFY,
};

/* One command's worth. URLs are in their stored form, and NULL where they stay. */
struct step {
    enum step_kind kind;
    const struct config_group *group;
    const char *name;
    const char *target;
    const char *source;
    bool drops_source;
    const char *store;
    struct config_settings settings; /* A NULL value is the default. */
    struct table_list added;
    struct table_list removed;
    /* It only removes tables, and runs after the group's other steps, so that those which move are
     * never without a queue. It is written first, so that no two queues seem to claim one. */
    bool runs_last;
};

/* Start from {.folder}. */
struct plan {
    const char *folder; /* The control store's; NULL if that is on a server. */
    struct step *steps; /* Those of one group are together. */
    size_t count;
    size_t capacity;
    struct arena arena;
};

/* The steps borrow from both configurations. */
bool plan_make(struct plan *plan, const struct config *stored, const struct config *wanted,
               struct error *err);
void plan_free(struct plan *plan);

/* Where the file has the step's group or queue. */
const char *step_place(const struct step *step, struct arena *arena);

/* One line, with no secret. */
const char *step_describe(const struct step *step, struct arena *arena);

/* Inside a write: the step's rows alone, with every check that needs nothing else. */
bool step_write(const struct step *step, struct control *control, struct error *err);

/* Through group create, queue add or modify. */
bool step_run(const struct step *step, struct plan *plan, struct control *control, int timeout_ms,
              struct error *err);

#endif
