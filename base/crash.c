#include "base/crash.h"

#ifdef LOCKSTEP_CRASH_POINTS

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

bool crash_reach(const char *name)
{
    const char *path = getenv("TEST_CRASH_LOG");
    FILE *log = path != NULL ? fopen(path, "r+e") : NULL;
    if (log == NULL) {
        return true;
    }
    flock(fileno(log), LOCK_EX);
    bool listed = false;
    for (char line[128]; !listed && fgets(line, sizeof line, log) != NULL;) {
        line[strcspn(line, "\n")] = '\0';
        listed = strcmp(line, name) == 0;
    }
    if (!listed && fprintf(log, "%s\n", name) > 0 && fflush(log) == 0) {
        (void)raise(SIGKILL);
    }
    (void)fclose(log);
    return true;
}

#endif
