#include "capture/watch_warning.h"

#include "base/log.h"
#include "base/mem.h"
#include "target/loading.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_SHOWN = 5, /* In the stored text. The log has them all. */
    TARGET_TIMEOUT_MS = 1000,
};

struct new_partition {
    struct new_partition *next;
    char *table;
    char *name;
};

/* One round of warnings. */
struct round {
    struct watch_warning *warning;
    const struct group_view *view;
    struct map said;
    size_t count;
};

/* Takes `text`. */
static void say(struct round *round, char *text)
{
    if (map_get(&round->warning->logged, text, strlen(text)) == NULL) {
        log_warning("group %s: %s", round->view->name, text);
    }
    map_put(&round->said, text, strlen(text), round->warning);
    if (round->count++ < MAX_SHOWN) {
        buf_add_format(&round->warning->text, "%s%s", round->count > 1 ? "; " : "", text);
    }
    free(text);
}

static void say_if_left_out(struct round *round, const char *table)
{
    const struct group_view *view = round->view;
    struct error unclaimed;
    size_t queue = 0;
    if (!routes_find(&view->routes, table, &queue, &unclaimed)) {
        say(round,
            mem_format("%s, so it is not replicated (%s)", unclaimed.message, unclaimed.hint));
    } else if (queue != ROUTE_IGNORED && !view->load_due) {
        /* A load that is due takes the table along, or says itself why it cannot. */
        say(round, mem_format("new table %s is not replicated until you run: lockstep load %s"
                              " --tables %s",
                              table, view->name, table));
    }
}

static void drop_partition(struct new_partition **link)
{
    struct new_partition *partition = *link;
    *link = partition->next;
    free(partition->table);
    free(partition->name);
    free(partition);
}

/* A target that cannot be asked is the appliers' to report; the partitions wait for it. */
static void say_missing_partitions(struct round *round, const struct control *control)
{
    struct error ignored;
    struct url url = {0};
    struct new_partition **link = &round->warning->partitions;
    if (*link == NULL || !control_resolve(control, round->view->target, &url, &ignored)) {
        return;
    }
    const struct target_options options = {
        .group = round->view->name, .read_only = true, .lock_timeout_ms = TARGET_TIMEOUT_MS};
    struct target *target = target_open(&url, &options, &ignored);
    bool lacks = false;
    while (target != NULL && *link != NULL &&
           target_lacks_partition(target, (*link)->table, (*link)->name, &lacks, &ignored)) {
        if (lacks) {
            say(round, mem_format("the target lacks the new partition %s of table %s: create it"
                                  " there too",
                                  (*link)->name, (*link)->table));
            link = &(*link)->next;
        } else {
            drop_partition(link);
        }
    }
    target_free(target);
    url_free(&url);
}

void watch_warning_add_partitions(struct watch_warning *warning,
                                  const struct source_finding *finding)
{
    for (size_t i = 0; i < finding->partition_count; i++) {
        struct new_partition *partition = mem_alloc(sizeof *partition);
        *partition = (struct new_partition){warning->partitions, mem_strdup(finding->table),
                                            mem_strdup(finding->partitions[i])};
        warning->partitions = partition;
    }
}

bool watch_warning_update(struct watch_warning *warning, const struct control *control,
                          struct source *source, const struct group_view *view,
                          const struct sourcing *state, const struct source_audit *audit,
                          struct error *err)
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
    struct round round = {.warning = warning, .view = view};
    warning->text.size = 0;
    watch_columns_update(&warning->columns, control, view, state, &warning->tables);
    for (size_t i = 0; i < warning->columns.count; i++) {
        say(&round, mem_strdup(warning->columns.warnings[i]));
    }
    say_missing_partitions(&round, control);
    for (size_t i = 0; i < warning->tables.count; i++) {
        const char *name = warning->tables.items[i].table.name;
        if (sourcing_table(state, name) == NULL) {
            say_if_left_out(&round, name);
        }
    }
    if (audit->warning != NULL) {
        say(&round, mem_strdup(audit->warning));
    }
    if (round.count > MAX_SHOWN) {
        buf_add_format(&warning->text, "; and %zu more, in the log", round.count - MAX_SHOWN);
    }
    map_free(&warning->logged, NULL);
    warning->logged = round.said;
    return true;
}

void watch_warning_free(struct watch_warning *warning)
{
    while (warning->partitions != NULL) {
        drop_partition(&warning->partitions);
    }
    arena_free(&warning->tables.arena);
    watch_columns_free(&warning->columns);
    map_free(&warning->logged, NULL);
    buf_free(&warning->text);
}
