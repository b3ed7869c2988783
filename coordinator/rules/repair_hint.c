#include "coordinator/rules/repair_hint.h"

#include "base/mem.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void repair_hint_fit(const struct group_state *group, char *text, size_t size)
{
    if (!group->is_unverifiable) {
        return;
    }
    char *command = mem_format("lockstep verify %s --repair", group->name);
    char *at = strstr(text, command);
    if (at != NULL) {
        char *rest = mem_strdup(at + strlen(command));
        (void)snprintf(at, size - (size_t)(at - text), "lockstep load %s --truncate%s", group->name,
                       rest);
        free(rest);
    }
    free(command);
}
