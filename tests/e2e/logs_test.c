#include "tests/support/bank.h"
#include "tests/support/report.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

TestSuite(logs, .init = scene_enter, .fini = scene_leave);

Test(logs, a_fatal_error_is_one_object_whatever_it_quotes)
{
    bank_create(NULL);
    const char *log =
        LOCKSTEP_EXITS(2, "status", "a\"\\\n\x1b\xff\xc3\xa9", "--log-format", "json").err;
    ASSERT_TEXT(strchr(log, '\n'), "\n");
    ASSERT_CONTAINS(report_field(log, "message"), "a\"\\\n\x1b\xef\xbf\xbd\xc3\xa9");
    ASSERT_FIELD(log, "level", "fatal");
    ASSERT_FIELD(log, "command", "status");
    ASSERT_CONTAINS(report_field(log, "hint"), "lockstep status");
}

Test(logs, the_option_beats_the_variable_even_in_a_refused_line)
{
    ASSERT_FIELD(LOCKSTEP_EXITS(2, "nonsense", "--log-format=json").err, "command", "null");
    setenv("LOCKSTEP_LOG_FORMAT", "json", 1);
    ASSERT_FIELD(LOCKSTEP_EXITS(2, "queue", "add", "--bogus").err, "command", "queue add");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "status", "--log-format", "text").err, "lockstep: ");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "status", "--log-format", "xml").err, "text or json");
}

Test(logs, the_children_of_run_inherit_the_format)
{
    scene_seed(1);
    bank_create(NULL);
    scene_sql(BANK_TARGET, "DROP TABLE history");
    bank_put(bank_generate(1), "bank", 1, 1);
    struct process *run = LOCKSTEP_START("run", "bank", "--log-format", "json");
    AWAIT(strstr(process_err(run), "\"command\":\"apply\"") != NULL);
    for (const char *rest = process_kill(run, SIGTERM).err; *rest != '\0';) {
        int size = (int)strcspn(rest, "\n");
        const char *line = scene_format("%.*s", size, rest);
        ASSERT_CONTAINS(report_field(line, "time"), "Z");
        cr_assert_gt(strtol(report_field(line, "pid"), NULL, 10), 0);
        rest += size + 1;
    }
}
