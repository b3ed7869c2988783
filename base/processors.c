#include "base/processors.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* In a container both counts are the host's. The caller is among the runnable threads. */
bool processors_are_busy(void)
{
    FILE *file = fopen("/proc/loadavg", "re");
    if (file == NULL) {
        return false;
    }
    char runnable[16];
    bool is_read = fscanf(file, "%*s %*s %*s %15[0-9]", runnable) == 1;
    (void)fclose(file);
    return is_read && strtol(runnable, NULL, 10) > sysconf(_SC_NPROCESSORS_ONLN);
}
