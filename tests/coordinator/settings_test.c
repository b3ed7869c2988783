#include "base/mem.h"
#include "coordinator/rules/table_list.h"
#include "coordinator/store/group_update.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <stdlib.h>

TestSuite(settings, .init = scene_enter, .fini = scene_leave);

static const char *get(const struct settings *settings, const char *key)
{
    char *value = settings_get(settings, key);
    const char *kept = scene_format("%s", value);
    free(value);
    return kept;
}

Test(settings, every_default_reads_back_and_is_documented)
{
    const char *manual = scene_read(scene_source("docs/reference/settings.md"));
    const struct settings defaults = settings_default();
    struct settings copy = {0};
    struct error err;
    for (size_t i = 0; settings_key(i) != NULL; i++) {
        const char *key = settings_key(i);
        ASSERT_OK(settings_set(&copy, key, get(&defaults, key), &err), err);
        ASSERT_TEXT(get(&copy, key), get(&defaults, key));
        ASSERT_CONTAINS(manual, scene_format("| `%s` | `%s` |", key, get(&defaults, key)));
    }
    cr_assert(copy.sync && copy.conflict == CONFLICT_STOP && copy.ignore_tables == NULL);
    cr_assert(copy.memory_limit_mb == 64 && copy.queue_limit_mb == 10240);
}

Test(settings, keys_and_values_ignore_letter_case)
{
    struct settings settings = settings_default();
    struct error err;
    ASSERT_OK(settings_set(&settings, "Conflict", "IGNORE", &err), err);
    ASSERT_OK(settings_set(&settings, "SYNC", "Off", &err), err);
    ASSERT_OK(settings_set(&settings, "ignore_tables", "NONE", &err), err);
    cr_assert(settings.conflict == CONFLICT_IGNORE && !settings.sync && !settings.ignore_tables);
    ASSERT_TEXT(get(&settings, "conflict"), "ignore");
}

Test(settings, a_bad_value_changes_nothing)
{
    static const char *const cases[][3] = {
        {"agents", "0", "cannot be"},
        {"agents", "65", "cannot be"},
        {"agents", "", "cannot be"},
        {"agents", "4x", "cannot be"},
        {"memory_limit_mb", "1.5", "cannot"},
        {"memory_limit_mb", "99999999999999999999", "cannot"},
        {"monitor_interval_ms", "9", "cannot"},
        {"sync", "maybe", "cannot be"},
        {"mode", "skip", "cannot be"},
        {"ignore_tables", "a,,b", "empty"},
        {"ignore_tables", "\"a", "not closed"},
    };
    const struct settings defaults = settings_default();
    struct settings settings = defaults;
    struct error err;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_assert_not(settings_set(&settings, cases[i][0], cases[i][1], &err));
        cr_assert_eq(err.kind, ERROR_INPUT);
        ASSERT_CONTAINS(err.message, cases[i][2]);
        ASSERT_TEXT(get(&settings, cases[i][0]), get(&defaults, cases[i][0]));
    }
    cr_assert_not(settings_set(&settings, "colour", "red", &err));
    ASSERT_CONTAINS(err.hint, "heartbeat_ms");
}

Test(settings, assignments_are_canonical_and_agree)
{
    struct arena arena = {0};
    struct error err;
    const struct assignment *parsed =
        assignments_parse(ARGV("Agents=08", "sync=DEFAULT"), 2, true, &arena, &err);
    ASSERT_OK(parsed != NULL, err);
    ASSERT_TEXT(parsed[0].key, "agents");
    ASSERT_TEXT(parsed[0].value, "8");
    cr_assert_null(parsed[1].value);
    cr_assert_null(assignments_parse(ARGV("sync=on", "sync=off"), 2, true, &arena, &err));
    cr_assert_null(assignments_parse(ARGV("ignore_tables=a"), 1, true, &arena, &err));
    arena_free(&arena);
}

Test(settings, table_lists_trim_and_quote)
{
    struct arena arena = {0};
    struct table_list list;
    struct error err;
    ASSERT_OK(table_list_parse(" a , \"b,c\",\" d\"\"e \" ,f g,h*", &arena, &list, &err), err);
    cr_assert_eq(list.count, 5);
    struct buf text = {0};
    for (size_t i = 0; i < list.count; i++) {
        ASSERT_TEXT(list.names[i], ARGV("a", "b,c", " d\"e ", "f g", "h*")[i]);
        table_list_add(&text, list.names[i]);
    }
    ASSERT_TEXT(buf_text(&text), "a,\"b,c\",\" d\"\"e \",\"f g\",h*");
    cr_assert_not(table_list_parse("a,", &arena, &list, &err));
    cr_assert_not(table_list_parse("\xff", &arena, &list, &err));
    buf_free(&text);
    arena_free(&arena);
}
