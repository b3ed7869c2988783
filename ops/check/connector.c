#include "ops/check/connector.h"

#include "base/mem.h"
#include "base/text.h"
#include "ops/check/connector_file.h"
#include "ops/check/connector_rules.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define POSTGRES_CLASS "io.debezium.connector.postgresql.PostgresConnector"
#define MYSQL_CLASS "io.debezium.connector.mysql.MySqlConnector"

/* What a connector needs in order to run, beside the rules. */
static const struct {
    enum connector_kind kinds;
    const char *name;
    const char *value;
} basics[] = {
    {CONNECTOR_ANY, "name", "PREFIX"},
    {CONNECTOR_POSTGRES, "connector.class", POSTGRES_CLASS},
    {CONNECTOR_MYSQL, "connector.class", MYSQL_CLASS},
    {CONNECTOR_ANY, "topic.prefix", "PREFIX"},
    {CONNECTOR_ANY, "database.hostname", "HOST"},
    {CONNECTOR_ANY, "database.port", "PORT"},
    {CONNECTOR_ANY, "database.user", "USER"},
    {CONNECTOR_ANY, "database.password", "PASSWORD"},
    {CONNECTOR_POSTGRES, "database.dbname", "DATABASE"},
    {CONNECTOR_MYSQL, "database.include.list", "DATABASE"},
    {CONNECTOR_MYSQL, "database.server.id", "5400"},
    {CONNECTOR_MYSQL, "schema.history.internal.kafka.bootstrap.servers", "BROKERS"},
    {CONNECTOR_MYSQL, "schema.history.internal.kafka.topic", "history-PREFIX"},
};

json_t *connector_safe_settings(const char *kind, struct error *err)
{
    bool is_mysql = strcasecmp(kind, "mysql") == 0;
    if (!is_mysql && strcasecmp(kind, "postgres") != 0 && strcasecmp(kind, "postgresql") != 0) {
        error_record(err, ERROR_INPUT, "--connector takes postgres or mysql");
        error_record_hint(err, "to judge a file, give it as --connector-config FILE");
        return NULL;
    }
    enum connector_kind wanted = is_mysql ? CONNECTOR_MYSQL : CONNECTOR_POSTGRES;
    json_t *settings = json_object();
    for (size_t i = 0; i < COUNT_OF(basics); i++) {
        if ((basics[i].kinds & wanted) != 0) {
            json_object_set_new(settings, basics[i].name, json_string(basics[i].value));
        }
    }
    for (const struct connector_rule *rule = connector_rules; rule->name != NULL; rule++) {
        if ((rule->kinds & wanted) != 0 && rule->safe != NULL) {
            json_object_set_new(settings, rule->name, json_string(rule->safe));
        }
    }
    return settings;
}

/* Outside Connect there is no worker: the converter is JSON's unless another is named, and the
 * settings under "converter." are for keys and values alike. */
static const char *value_of(const json_t *settings, const char *name)
{
    const char *value = connector_setting(settings, name);
    const char *shared = strstr(name, ".converter");
    bool is_embedded = connector_setting(settings, "offset.storage") != NULL ||
                       connector_setting(settings, "offset.storage.file.filename") != NULL;
    if (value != NULL || shared == NULL || !is_embedded) {
        return value;
    }
    value = connector_setting(settings, shared + 1);
    return value == NULL && text_equal(shared, ".converter") ? "json" : value;
}

static bool allows(const struct connector_rule *rule, const char *value)
{
    value = value != NULL ? value : "";
    bool is_allowed = rule->safe != NULL && strcasecmp(value, rule->safe) == 0;
    for (const char *entry = rule->also; !is_allowed && *entry++ == ',';) {
        size_t size = strcspn(entry, ",");
        is_allowed = *entry == '*' ? value[0] != '\0'
                                   : size == strlen(value) && strncasecmp(entry, value, size) == 0;
        entry += size;
    }
    return is_allowed;
}

/* Whether a group of topics gives the transaction topic one partition. */
static bool has_transaction_group(const json_t *settings)
{
    bool has = false;
    const char *groups = connector_setting(settings, "topic.creation.groups");
    for (; !has && groups != NULL && *(groups += strspn(groups, ", ")) != '\0';) {
        int size = (int)strcspn(groups, ", ");
        char *include = mem_format("topic.creation.%.*s.include", size, groups);
        char *partitions = mem_format("topic.creation.%.*s.partitions", size, groups);
        const char *topics = connector_setting(settings, include);
        has = topics != NULL && strstr(topics, "transaction") != NULL &&
              text_equal(connector_setting(settings, partitions), "1");
        free(include);
        free(partitions);
        groups += size;
    }
    return has;
}

static bool is_kept(const json_t *settings, const struct connector_rule *rule)
{
    if (text_equal(rule->name, "topic.creation.default.partitions") &&
        has_transaction_group(settings)) {
        return true;
    }
    if (strchr(rule->name, '*') == NULL) {
        return allows(rule, value_of(settings, rule->name));
    }
    bool kept = true;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)settings, name, value)
    {
        kept &= fnmatch(rule->name, name, 0) != 0 || allows(rule, json_string_value(value));
    }
    return kept;
}

/* The safe value of the rule, or of another on the same setting; NULL if it is to be left out. */
static const char *safe_value(const struct connector_rule *broken, enum connector_kind kind)
{
    for (const struct connector_rule *rule = connector_rules; rule->name != NULL; rule++) {
        if ((rule->kinds & kind) != 0 && rule->safe != NULL &&
            fnmatch(broken->name, rule->name, 0) == 0) {
            return rule->safe;
        }
    }
    return NULL;
}

bool connector_judge(const json_t *settings, struct checklist *list, struct error *err)
{
    const char *class = connector_setting(settings, "connector.class");
    bool is_mysql = class != NULL && strstr(class, "MySqlConnector") != NULL;
    if (!is_mysql && (class == NULL || strstr(class, "PostgresConnector") == NULL)) {
        error_record(err, ERROR_INPUT,
                     "it has no connector.class that is Debezium's for PostgreSQL or MySQL");
        return error_hint(err, "give one connector's properties, or its JSON from Kafka Connect");
    }
    enum connector_kind kind = is_mysql ? CONNECTOR_MYSQL : CONNECTOR_POSTGRES;
    list->subject = "connector";
    for (const struct connector_rule *rule = connector_rules; rule->name != NULL; rule++) {
        if ((rule->kinds & kind) != 0 && !is_kept(settings, rule)) {
            const char *safe = safe_value(rule, kind);
            checklist_add(list, rule->name, rule->result, rule->otherwise,
                          safe != NULL ? arena_format(&list->arena, "set %s=%s", rule->name, safe)
                                       : arena_format(&list->arena, "remove %s", rule->name));
        }
    }
    for (const struct connector_rule *rule = connector_rules; rule->name != NULL; rule++) {
        if ((rule->kinds & kind) != 0 && rule->safe != NULL) {
            checklist_conclude(list, rule->name);
        }
    }
    return true;
}

void connector_advise(struct checklist *list)
{
    static const char *const labels[] = {
        [CONNECTOR_ANY] = "set",
        [CONNECTOR_MYSQL] = "for MySQL also",
        [CONNECTOR_POSTGRES] = "for PostgreSQL also",
    };
    struct buf fix = {0};
    for (int kinds = CONNECTOR_ANY; kinds > 0; kinds--) {
        buf_add_text(&fix, labels[kinds]);
        for (const struct connector_rule *rule = connector_rules; rule->name != NULL; rule++) {
            if ((int)rule->kinds == kinds && rule->safe != NULL &&
                rule->result == CHECKLIST_FAILED) {
                buf_add_format(&fix, " %s=%s", rule->name, rule->safe);
            }
        }
        buf_add_text(&fix, "; ");
    }
    buf_add_text(&fix, "--connector postgres or --connector mysql prints a whole configuration, "
                       "and --connector-config FILE judges yours");
    list->subject = "connector";
    checklist_add(list, "settings", CHECKLIST_WARNING,
                  "some of Debezium's defaults lose data with no trace in the stream",
                  buf_text(&fix));
    buf_free(&fix);
}
