/* `check` prints a safe configuration for Debezium, and judges the user's own. */
#include "base/mem.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <string.h>

TestSuite(connector_check, .init = scene_enter, .fini = scene_leave);

static const char *judge(int code, const char *text)
{
    scene_write("connector", text);
    struct outcome outcome = LOCKSTEP_EXITS(code, "check", "--connector-config", "connector");
    const char *said = scene_format("%s%s", outcome.out, outcome.err);
    cr_assert_null(strstr(said, "hunter2"), "%s", said);
    return said;
}

static void assert_spotless(const char *text)
{
    const char *said = judge(0, text);
    ASSERT_CONTAINS(said, "ok       connector: skipped.operations");
    cr_assert_null(strstr(said, "warning"), "%s", said);
}

Test(connector_check, what_is_printed_passes_and_the_fixes_mend_the_defaults)
{
    static const char *const kinds[][3] = {
        {"postgres", "PostgresConnector", "set interval.handling.mode=string"},
        {"mysql", "MySqlConnector", "set bigint.unsigned.handling.mode=precise"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        assert_spotless(LOCKSTEP_OK("check", "--connector", kinds[i][0]).out);
        assert_spotless(LOCKSTEP_OK("check", "--connector", kinds[i][0], "--json").out);
        const char *text =
            scene_format("connector.class=%s\ndatabase.password=hunter2\n", kinds[i][1]);
        const char *said = judge(1, text);
        ASSERT_CONTAINS(said, kinds[i][2]);
        ASSERT_CONTAINS(said, "set provide.transaction.metadata=true");
        ASSERT_CONTAINS(said, "set skipped.operations=none");
        ASSERT_CONTAINS(said, "set value.converter.replace.null.with.default=false");
        for (const char *fix = said; (fix = strstr(fix, "fix: set ")) != NULL;) {
            fix += strlen("fix: set ");
            text = scene_format("%s%.*s\n", text, (int)strcspn(fix, "\n"), fix);
        }
        assert_spotless(text);
    }
}

Test(connector_check, each_harmful_setting_is_named)
{
    static const char *const settings[][2] = {
        {"transforms", "hunter2"},
        {"value.converter", "io.confluent.connect.avro.AvroConverter"},
        {"topic.creation.default.partitions", "3"},
        {"topic.creation.default.cleanup.policy", "compact,delete"},
        {"decimal.handling.mode", "double"},
        {"time.precision.mode", "connect"},
        {"binary.handling.mode", "hex"},
        {"snapshot.mode", "when_needed"},
        {"snapshot.mode", "no_data"},
        {"errors.tolerance", "all"},
        {"skipped.operations", "d"},
    };
    const char *safe = LOCKSTEP_OK("check", "--connector", "postgres").out;
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const char *said = judge(1, scene_format("%s%s=%s", safe, settings[i][0], settings[i][1]));
        ASSERT_CONTAINS(said, scene_format("failed   connector: %.14s", settings[i][0]));
        ASSERT_CONTAINS(said, "1 check failed");
    }
    assert_spotless(scene_format("%stopic.creation.default.partitions=3\n"
                                 "topic.creation.groups=big, one\n"
                                 "topic.creation.one.include=.*transaction\n"
                                 "topic.creation.one.partitions=1\n",
                                 safe));
}

Test(connector_check, files_are_read_as_people_save_them)
{
    static const char *const texts[] = {
        "\xEF\xBB\xBF! note\r\n connector.class : MySql\\\r\n    Connector \r\n"
        "skipped\\u002eoperations  NONE\r\n# skipped.operations=t\r\n"
        "offset.storage=file\r\nconverter.replace.null.with.default = false\\",
        "debezium.source.connector.class=MySqlConnector\ndebezium.source.skipped.operations=none\n"
        "debezium.format.value.replace.null.with.default=false\n",
        " {\"connector.class\": \"MySqlConnector\", \"skipped.operations\": \"none\",\n"
        "\"transforms\": null, \"value.converter.replace.null.with.default\": false}",
        "{\"shop\": {\"info\": {\"config\": {\"connector.class\": \"MySqlConnector\","
        "\"skipped.operations\": \"none\","
        "\"value.converter.replace.null.with.default\": \"false\"}}}}",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *said = judge(1, texts[i]);
        ASSERT_CONTAINS(said, "ok       connector: skipped.operations");
        ASSERT_CONTAINS(said, "ok       connector: value.converter.replace.null.with.default");
        ASSERT_CONTAINS(said, "3 checks failed");
    }
    ASSERT_CONTAINS(judge(2, "{\n\"database.password\": hunter2}"), "malformed at line 2");
    ASSERT_CONTAINS(judge(2, "connector.class=hunter2"), "no connector.class");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "check", "--connector", "oracle").err, "postgres or mysql");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "check").err, "GROUP");
}
