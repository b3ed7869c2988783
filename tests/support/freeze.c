#include "tests/support/freeze.h"

#include "db/sqlite.h"
#include "tests/support/scene.h"

#include <glob.h>
#include <signal.h>
#include <string.h>

enum {
    TIMEOUT_MS = 200,
};

static bool can_write(const char *path)
{
    struct error err;
    struct sql *db = sqlite_open(path, SQLITE_MODE_WRITE, TIMEOUT_MS, &err);
    bool ok = db != NULL && sql_begin(db, SQL_WRITE, &err) && sql_commit(db, &err);
    sql_close(db);
    return ok;
}

static bool stores_are_free(void)
{
    glob_t found = {0};
    (void)glob("lockstep.db{,.queues/*.db}", GLOB_BRACE, NULL, &found);
    bool ok = true;
    for (size_t i = 0; ok && i < found.gl_pathc; i++) {
        ok = can_write(found.gl_pathv[i]);
    }
    globfree(&found);
    return ok;
}

static bool try_to_freeze(pid_t pid)
{
    cr_assert_eq(kill(pid, SIGSTOP), 0);
    AWAIT(strstr(scene_read(scene_format("/proc/%d/status", (int)pid)), "T (stopped)") != NULL);
    if (stores_are_free()) {
        return true;
    }
    cr_assert_eq(kill(pid, SIGCONT), 0);
    return false;
}

void freeze(pid_t pid)
{
    AWAIT(try_to_freeze(pid));
}
