#include "capture/drift_watch_warning.h"

#include "base/log.h"
#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_SHOWN = 5, /* In the stored text. The log has them all. */
};

/* One round of warnings. */
struct round {
    struct drift_watch_warning *warning;
    const struct group_state *group_state;
    struct map said;
    size_t count;
};

/* Takes `text`. */
static void say(struct round *round, char *text)
{
    if (map_get(&round->warning->logged, text, strlen(text)) == NULL) {
        log_warning("group %s: %s", round->group_state->name, text);
    }
    map_put(&round->said, text, strlen(text), round->warning);
    if (round->count++ < MAX_SHOWN) {
        buf_add_format(&round->warning->text, "%s%s", round->count > 1 ? "; " : "", text);
    }
    free(text);
}

/* One that a queue claims is the schema audit's to report. */
static void say_if_unclaimed(struct round *round, const char *table)
{
    struct error unclaimed;
    size_t queue = 0;
    if (!routes_find(&round->group_state->routes, table, &queue, &unclaimed)) {
        say(round,
            mem_format("%s, so it is not replicated (%s)", unclaimed.message, unclaimed.hint));
    }
}

bool drift_watch_warning_update(struct drift_watch_warning *warning, struct source *source,
                                const struct group_state *group, const struct source_state *state,
                                const struct source_audit *audit, struct error *err)
{
    if (audit->stamp == 0 || audit->stamp != warning->stamp) {
        arena_free(&warning->tables.arena);
        warning->tables = (struct definitions){0};
        warning->stamp = 0;
        if (!source_list_tables(source, &warning->tables, err)) {
            return false;
        }
        warning->stamp = audit->stamp;
    }
    struct source_ddl ddl;
    if (!source_read_ddl(source, &ddl, err)) {
        return false;
    }
    struct round round = {.warning = warning, .group_state = group};
    warning->text.size = 0;
    if (ddl.obstacle.kind != ERROR_NONE) {
        say(&round, mem_format("%s (%s)", ddl.obstacle.message, ddl.obstacle.hint));
    } else if (ddl.is_due && !ddl.is_on) {
        say(&round, mem_format("schema changes are not replicated until capture starts again"));
    }
    for (size_t i = 0; i < warning->tables.count; i++) {
        const char *name = warning->tables.items[i].table.name;
        if (source_state_table(state, name) == NULL) {
            say_if_unclaimed(&round, name);
        }
    }
    if (round.count > MAX_SHOWN) {
        buf_add_format(&warning->text, "; and %zu more, in the log", round.count - MAX_SHOWN);
    }
    map_free(&warning->logged, NULL);
    warning->logged = round.said;
    return true;
}

void drift_watch_warning_free(struct drift_watch_warning *warning)
{
    arena_free(&warning->tables.arena);
    map_free(&warning->logged, NULL);
    buf_free(&warning->text);
}
