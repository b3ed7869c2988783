#include "tests/support/mishap.h"
#include "tests/support/report.h"

#include <stdlib.h>
#include <string.h>

static const struct bank_stream *stream;

static void arrange(void)
{
    stream = bank_enter(1, 10, NULL);
}

TestSuite(events, .init = arrange, .fini = scene_leave);

static const char *events(const char *columns, const char *condition)
{
    return scene_query("lockstep.db", scene_format("SELECT %s FROM events WHERE %s"
                                                   " ORDER BY event_id",
                                                   columns, condition));
}

Test(events, a_setting_has_its_values_and_its_author)
{
    setenv("SUDO_USER", "alice", 1);
    struct process *modify = LOCKSTEP_START("modify", "bank", "agents=8");
    int pid = process_pid(modify);
    cr_assert_eq(process_wait(modify).code, 0);
    ASSERT_TEXT(events("actor LIKE 'alice as _%', host <> '', pid", "setting = 'agents'"),
                scene_format("1|1|%d", pid));
    LOCKSTEP_OK("modify", "history", "agents=2", "mcgsyncoff");
    LOCKSTEP_OK("modify", "history", "agents=default");
    LOCKSTEP_OK("modify", "bank", "applyupto=50", "source=postgresql://u:hunter2@%2Fnowhere/db");
    ASSERT_TEXT(events("recvq, kind, setting, old_value, new_value", "setting IS NOT NULL"),
                "NULL|setting|agents|4|8\n"
                "history|setting|agents|8|2\n"
                "history|sync|sync|on|off\n"
                "history|setting|agents|2|8\n"
                "NULL|setting|source|none|postgresql://u:***@%2Fnowhere/db\n"
                "NULL|applyupto|applyupto|none|50");
    cr_assert_null(strstr(events("*", "1"), "hunter2"));
}

Test(events, what_changes_nothing_leaves_none)
{
    LOCKSTEP_OK("modify", "bank", "agents=8");
    const char *before = events("*", "1");
    LOCKSTEP_OK("modify", "bank", "agents=8", "resume", "mcgsyncon", "applyupto=none",
                "mode=atomic");
    LOCKSTEP_EXITS(2, "modify", "history", "agents=3", "tables-=absent");
    ASSERT_TEXT(events("*", "1"), before);
}

Test(events, a_group_s_life_is_told_in_order_and_outlives_it)
{
    ASSERT_TEXT(events("count(*)", "kind = 'create'"), "4");
    scene_sql("lockstep.db", "DELETE FROM events");
    LOCKSTEP_OK("modify", "history", "tables+=extra", "pause");
    LOCKSTEP_OK("modify", "history", "resume");
    mishap_cut_feeds(stream, 1, 1, 1);
    scene_sql(BANK_TARGET, "ALTER TABLE history RENAME TO away");
    LOCKSTEP_OK("apply", "accounts", "--once");
    LOCKSTEP_OK("apply", "tellers", "--once");
    LOCKSTEP_EXITS(1, "apply", "history", "--once");
    LOCKSTEP_OK("modify", "history", "skiptrans=10");
    bank_apply_all();
    LOCKSTEP_OK("modify", "bank", "trust");
    LOCKSTEP_OK("failover", "bank");
    LOCKSTEP_OK("modify", "history", "purgeq");
    LOCKSTEP_OK("modify", "bank", "reopen");
    LOCKSTEP_OK("group", "drop", "bank");
    ASSERT_TEXT(events("kind", "kind <> 'hold'"),
                "pause\ntables\nresume\nstop\nskiptrans\ndiverged\ntrust\nfailover\nfailover\n"
                "failover\nfailover\npurgeq\nreopen\ndiverged\nremove");
}

Test(events, a_load_names_its_tables)
{
    scene_sql("app.db", "CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)");
    LOCKSTEP_OK("group", "create", "g", "--source", "app.db", "--target", "copy.db");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "t");
    LOCKSTEP_OK("load", "g");
    ASSERT_CONTAINS(events("detail", "kind = 'load'"), "table t is loaded");
}

Test(events, holds_are_counted_and_old_events_go)
{
    bank_put(stream, "bank", 1, 1);
    bank_apply_all();
    for (int i = 0; i < 5; i++) {
        LOCKSTEP_OK("snapshot", "bank", "--", "true");
    }
    ASSERT_TEXT(events("times", "detail LIKE '%snapshot%'"), "5");
    scene_sql("lockstep.db", "UPDATE events SET event_time = datetime('now', '-3 days')");
    LOCKSTEP_OK("snapshot", "bank", "--", "true");
    ASSERT_TEXT(events("times", "detail LIKE '%snapshot%'"), "5\n1");
    LOCKSTEP_OK("modify", "bank", "event_days=2");
    ASSERT_TEXT(events("kind", "1"), "hold\nsetting");
}
