#include "coordinator/rules/settings.h"

#include "base/mem.h"
#include "base/text.h"
#include "base/webhook.h"
#include "coordinator/rules/ignored_columns.h"
#include "coordinator/rules/table_list.h"
#include "message/object_list.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define HOUR_MS INT64_C(3600000)
#define DAY_MS (24 * HOUR_MS)

enum setting_type {
    SETTING_NUMBER,  /* int64_t */
    SETTING_SWITCH,  /* bool */
    SETTING_CHOICE,  /* An enum, numbered as its `choices` are. */
    SETTING_TABLES,  /* const char * */
    SETTING_OBJECTS, /* const char * */
    SETTING_COLUMNS, /* const char * */
    SETTING_WEBHOOK, /* const char * */
};

struct setting {
    const char *key;
    size_t offset;
    int64_t initial;
    int64_t min;
    int64_t max;
    const char *const *choices; /* Ends with NULL. */
    enum setting_type type;
    bool group_only;
};

_Static_assert(sizeof(enum conflict_policy) == sizeof(unsigned) &&
                   sizeof(enum commit_order) == sizeof(unsigned) &&
                   sizeof(enum connection_policy) == sizeof(unsigned) &&
                   sizeof(enum ddl_policy) == sizeof(unsigned) &&
                   sizeof(enum apply_mode) == sizeof(unsigned),
               "choices are stored as unsigned");

static const char *const switches[] = {"off", "on", NULL};
static const char *const modes[] = {"received", "step", "atomic", NULL};
static const char *const policies[] = {"stop", "force", "ignore", NULL};
static const char *const ddl_policies[] = {"off", "auto", "on", NULL};
static const char *const orders[] = {"any", "source", NULL};
static const char *const keeping[] = {"resident", "demand", "idle", NULL};

#define FIELD(name, kind) .key = #name, .offset = offsetof(struct settings, name), .type = (kind)
#define NUMBER(name, start, low, high)                                                             \
    FIELD(name, SETTING_NUMBER), .initial = (start), .min = (low), .max = (high)

static const struct setting table[] = {
    {FIELD(sync, SETTING_SWITCH), .choices = switches, .initial = 1},
    {FIELD(mode, SETTING_CHOICE), .choices = modes, .initial = MODE_ATOMIC, .group_only = true},
    {NUMBER(step_ms, 1000, 1, DAY_MS), .group_only = true},
    {FIELD(conflict, SETTING_CHOICE), .choices = policies},
    {FIELD(ignore_tables, SETTING_TABLES), .group_only = true},
    {FIELD(ignore_columns, SETTING_COLUMNS), .group_only = true},
    {FIELD(ignore_objects, SETTING_OBJECTS), .group_only = true},
    {FIELD(ddl, SETTING_CHOICE), .choices = ddl_policies, .initial = DDL_AUTO, .group_only = true},
    {NUMBER(ddl_rows_mb, 64, 0, 1048576), .group_only = true},
    {NUMBER(heartbeat_ms, 1000, 1, HOUR_MS)},
    {NUMBER(monitor_interval_ms, 5000, 10, DAY_MS)},
    {NUMBER(monitor_days, 7, 1, 36500)},
    {NUMBER(event_days, 365, 1, 36500), .group_only = true},
    {NUMBER(memory_limit_mb, 64, 1, 1048576)},
    {NUMBER(queue_limit_mb, 10240, 1, 1073741824)},
    {NUMBER(stall_alert_ms, 30000, 1, 7 * DAY_MS)},
    {FIELD(alert_url, SETTING_WEBHOOK), .group_only = true},
    {NUMBER(slot_warn_mb, 1024, 1, 1073741824), .group_only = true},
    {NUMBER(bulk_threshold_kb, 16384, 0, 1073741824), .group_only = true},
    {NUMBER(agents, 4, 1, SETTINGS_MAX_AGENTS)},
    {NUMBER(agents_per_table, 0, 0, SETTINGS_MAX_AGENTS)},
    {NUMBER(batch_transactions, 5000, 1, 1000000)},
    {NUMBER(dependency_keys, 1000, 0, 1000000)},
    {NUMBER(dependency_tables, 32, 0, 10000)},
    {FIELD(commit_order, SETTING_CHOICE), .choices = orders, .initial = COMMIT_SOURCE},
    {FIELD(connections, SETTING_CHOICE), .choices = keeping},
    {NUMBER(idle_timeout_ms, 30000, 1, DAY_MS)},
    {NUMBER(max_connections, 0, 0, 10000), .group_only = true},
    {NUMBER(connect_timeout_ms, 10000, 1, HOUR_MS)},
    {NUMBER(lock_timeout_ms, 1000, 1, HOUR_MS)},
    {NUMBER(sequence_gap, 1000, 0, 1000000000000), .group_only = true},
};

static const struct setting *lookup(const char *key)
{
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        if (strcasecmp(table[i].key, key) == 0) {
            return &table[i];
        }
    }
    return NULL;
}

static void store_number(struct settings *settings, const struct setting *setting, int64_t number)
{
    void *field = (char *)settings + setting->offset;
    if (setting->type == SETTING_NUMBER) {
        *(int64_t *)field = number;
    } else if (setting->type == SETTING_SWITCH) {
        *(bool *)field = number != 0;
    } else if (setting->type == SETTING_CHOICE) {
        *(unsigned *)field = (unsigned)number;
    }
}

struct settings settings_default(void)
{
    struct settings settings = {0};
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        store_number(&settings, &table[i], table[i].initial);
    }
    return settings;
}

const char *settings_key(size_t index)
{
    return index < COUNT_OF(table) ? table[index].key : NULL;
}

const char *settings_find(const char *key, struct error *err)
{
    const struct setting *setting = lookup(key);
    if (setting != NULL) {
        return setting->key;
    }
    struct buf keys = {0};
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        buf_add_format(&keys, "%s%s", i > 0 ? ", " : "", table[i].key);
    }
    error_set(err, ERROR_INPUT, "unknown setting '%s'", key);
    error_hint(err, "the settings are %s", buf_text(&keys));
    buf_free(&keys);
    return NULL;
}

bool settings_is_list(const char *key)
{
    const struct setting *setting = lookup(key);
    return setting->type == SETTING_TABLES || setting->type == SETTING_OBJECTS ||
           setting->type == SETTING_COLUMNS;
}

bool settings_is_group_only(const char *key)
{
    return lookup(key)->group_only;
}

static bool parse_choice(const struct setting *setting, const char *value, int64_t *number,
                         struct error *err)
{
    for (*number = 0; setting->choices[*number] != NULL; (*number)++) {
        if (strcasecmp(setting->choices[*number], value) == 0) {
            return true;
        }
    }
    error_set(err, ERROR_INPUT, "%s cannot be '%s'", setting->key, value);
    struct buf choices = {0};
    for (const char *const *choice = setting->choices; *choice != NULL; choice++) {
        buf_add_format(&choices, "%s%s=%s", choices.size > 0 ? " or " : "", setting->key, *choice);
    }
    error_hint(err, "use %s", buf_text(&choices));
    buf_free(&choices);
    return false;
}

static bool parse_number(const struct setting *setting, const char *value, int64_t *number,
                         struct error *err)
{
    if (text_to_int64(value, strlen(value), number) && *number >= setting->min &&
        *number <= setting->max) {
        return true;
    }
    error_set(err, ERROR_INPUT, "%s cannot be '%s'", setting->key, value);
    return error_hint(err, "give a whole number from %" PRId64 " to %" PRId64, setting->min,
                      setting->max);
}

static bool set_list(struct settings *settings, const struct setting *setting, const char *value,
                     struct error *err)
{
    bool none = *value == '\0' || strcasecmp(value, "none") == 0;
    struct arena arena = {0};
    struct table_list list;
    bool ok = none || (table_list_parse(value, &arena, &list, err) &&
                       (setting->type != SETTING_OBJECTS ||
                        object_list_check(&(struct object_list){list.names, list.count}, err)));
    ok = ok && (none || setting->type != SETTING_COLUMNS ||
                ignored_columns_parse(value, &arena, &(struct column_list){0}, err));
    arena_free(&arena);
    if (!ok) {
        return error_wrap(err, "%s", setting->key);
    }
    void *field = (char *)settings + setting->offset;
    *(const char **)field = none ? NULL : value;
    return true;
}

static bool is_reference(const char *value)
{
    if (strncasecmp(value, "env:", 4) == 0) {
        return value[4] != '\0' && strpbrk(value + 4, ":/= ") == NULL;
    }
    return strncasecmp(value, "file:", 5) == 0 && value[5] != '\0' && strstr(value, "://") == NULL;
}

/* Only the mask of a URL is kept, so that whatever shows settings cannot give it away. */
static bool set_webhook(struct settings *settings, const struct setting *setting, const char *value,
                        struct error *err)
{
    const char *shown = is_reference(value) ? value : webhook_mask(value);
    if (shown == NULL && strcasecmp(value, "none") != 0) {
        error_set(err, ERROR_INPUT, "%s is not an http or https URL", setting->key);
        return error_hint(err, "give https://HOST/PATH, env:NAME, file:PATH or none");
    }
    void *field = (char *)settings + setting->offset;
    *(const char **)field = shown;
    return true;
}

bool settings_set(struct settings *settings, const char *key, const char *value, struct error *err)
{
    if (settings_find(key, err) == NULL) {
        return false;
    }
    const struct setting *setting = lookup(key);
    if (settings_is_list(key)) {
        return set_list(settings, setting, value, err);
    }
    if (setting->type == SETTING_WEBHOOK) {
        return set_webhook(settings, setting, value, err);
    }
    int64_t number = 0;
    bool ok = setting->choices != NULL ? parse_choice(setting, value, &number, err)
                                       : parse_number(setting, value, &number, err);
    if (ok) {
        store_number(settings, setting, number);
    }
    return ok;
}

char *settings_get(const struct settings *settings, const char *key)
{
    const struct setting *setting = lookup(key);
    const void *field = (const char *)settings + setting->offset;
    switch (setting->type) {
    case SETTING_SWITCH:
        return mem_strdup(setting->choices[*(const bool *)field]);
    case SETTING_CHOICE:
        return mem_strdup(setting->choices[*(const unsigned *)field]);
    case SETTING_TABLES:
    case SETTING_OBJECTS:
    case SETTING_COLUMNS:
    case SETTING_WEBHOOK: {
        const char *text = *(const char *const *)field;
        return mem_strdup(text != NULL ? text : "none");
    }
    case SETTING_NUMBER:
        break;
    }
    return mem_format("%" PRId64, *(const int64_t *)field);
}
