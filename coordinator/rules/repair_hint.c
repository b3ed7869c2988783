#include "coordinator/rules/repair_hint.h"

#include "base/mem.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void replace(char *text, size_t size, const char *part, const char *replacement)
{
    char *at = strstr(text, part);
    if (at != NULL) {
        char *rest = mem_strdup(at + strlen(part));
        (void)snprintf(at, size - (size_t)(at - text), "%s%s", replacement, rest);
        free(rest);
    }
}

void repair_hint_fit(const struct group_state *group, char *text, size_t size)
{
    if (!group->is_unverifiable) {
        return;
    }
    char *verify = mem_format("lockstep verify %s --repair", group->name);
    char *load = mem_format("lockstep load %s --truncate", group->name);
    replace(text, size, verify, load);
    replace(text, size, REPAIR_HINT_ASIDE, "");
    free(load);
    free(verify);
}
