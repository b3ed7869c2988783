/* Groups, queues and their settings as data, and as the JSON file that docs/reference/settings.md
 * describes. */
#ifndef OPS_CONFIG_CONFIG_H
#define OPS_CONFIG_CONFIG_H

#include "coordinator/rules/table_list.h"
#include "coordinator/store/group_update.h"

#include <jansson.h>

#define CONFIG_LIMIT_MB 4

/* Only what is set explicitly, with no NULL value. */
struct config_settings {
    struct assignment *items;
    size_t count;
};

/* URLs are in their stored form: a relative path starts at the control store's folder. */
struct config_queue {
    const char *name;
    const char *store; /* NULL for the one it has, or else the default. */
    struct table_list tables;
    struct config_settings settings;
};

struct config_group {
    const char *name;
    const char *target;
    const char *source; /* NULL for none, or for the one it has if `omits_source`. */
    bool omits_source;
    const char *source_token; /* NULL if it is not known. */
    struct config_settings settings;
    struct config_queue *queues;
    size_t queue_count;
};

/* Start from {0}; free the arena, even after a failure. */
struct config {
    struct config_group *groups;
    size_t group_count;
    struct arena arena;
};

/* All that the control store holds, as of one moment. */
bool config_read(struct control *control, struct config *config, struct error *err);

/* NULL if there is none of that name. */
const struct config_group *config_group(const struct config *config, const char *name);
const struct config_queue *config_queue(const struct config_group *group, const char *name);

/* Its value is NULL if the key is not set. */
struct assignment config_assignment(const struct config_settings *settings, const char *key);

/* A new reference, with keys and lists sorted and secrets masked. */
json_t *config_to_json(const struct config *config);

/* Checks all that needs no I/O. Errors name the place in the text. */
bool config_parse(const char *text, size_t size, struct config *config, struct error *err);

struct config_import_options {
    const char *control_url;
    bool dry_run;
    bool is_reverse; /* Its source was a target, which need not have the tables that are ignored. */
    int timeout_ms;  /* For running processes to take up each change. */
    /* Hears of each change once it is made, or would be, and of what the file omits. May be NULL.
     */
    void (*report)(const char *line);
};

/* Makes the control store say what `config` does, creating it if need be, and drops nothing. All is
 * checked first; a change that fails later leaves those before it, and a repeat makes the rest. */
bool config_import(const struct config *config, const struct config_import_options *options,
                   size_t *change_count, struct error *err);

#endif
