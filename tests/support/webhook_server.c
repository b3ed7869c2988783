#include "tests/support/webhook_server.h"

#include "tests/support/port.h"

#include <stdlib.h>
#include <string.h>

const char *webhook_server_start(const char *scheme)
{
    setenv("no_proxy", "*", 1);
    scene_write("secret", WEBHOOK_SECRET "\n");
    scene_write("requests", "");
    scene_sql("received.db", "CREATE TABLE IF NOT EXISTS changes (lsn INTEGER, change TEXT)");
    webhook_server_plan("");
    webhook_server_hold("");
    if (strcmp(scheme, "https") == 0) {
        port_make_certificate();
    }
    struct process *server = process_start(
        ARGV("python3", "-B", scene_source("tests/support/webhook_server.py"), scheme));
    AWAIT(strchr(process_out(server), '\n') != NULL);
    return scene_format("%s://" WEBHOOK_HIDDEN "User:" WEBHOOK_HIDDEN
                        "Word@127.0.0.1:%ld/" WEBHOOK_HIDDEN "Path?key=" WEBHOOK_HIDDEN
                        "Query#secret_file=%s",
                        scheme, strtol(process_out(server), NULL, 10), scene_path("secret"));
}

void webhook_server_plan(const char *steps)
{
    scene_write("steps", steps);
}

void webhook_server_hold(const char *word)
{
    scene_write("hold", word);
}

int webhook_server_requests(void)
{
    int count = 0;
    for (const char *at = scene_read("requests"); *at != '\0'; at++) {
        count += *at == '\n';
    }
    return count;
}

double webhook_server_arrival(int request)
{
    cr_assert_lt(request, webhook_server_requests());
    const char *line = scene_read("requests");
    for (int i = 0; i < request; i++) {
        line = strchr(line, '\n') + 1;
    }
    return strtod(line, NULL);
}

const char *webhook_server_changes(void)
{
    return scene_query("received.db",
                       "SELECT coalesce(group_concat(lsn || ':' || json_extract(change, '$.table')"
                       " || ':' || json_extract(change, '$.row.id'), ' '), '') FROM changes");
}
