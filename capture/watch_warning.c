#include "capture/watch_warning.h"

#include "base/log.h"
#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_SHOWN = 5, /* In the stored text. The log has them all. */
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
static void say_missing_partitions(struct round *round, struct standby standby)
{
    struct new_partition **link = &round->warning->partitions;
    size_t count = 0;
    for (const struct new_partition *at = *link; at != NULL; at = at->next) {
        count++;
    }
    struct arena arena = {0};
    struct target_question *questions = arena_alloc(&arena, count + 1, sizeof *questions);
    struct target_question *question = questions;
    for (const struct new_partition *at = *link; at != NULL; at = at->next) {
        struct table *table = arena_alloc(&arena, 1, sizeof *table);
        table->name = at->table;
        *question++ =
            (struct target_question){table, at->name, arena_alloc(&arena, 1, sizeof(bool))};
    }
    struct error ignored;
    bool answered =
        count > 0 && standby_ask_target(standby, round->view, questions, count, &ignored);
    for (size_t i = 0; answered && *link != NULL; i++) {
        if (*questions[i].lacks) {
            say(round, mem_format("the target lacks the new partition %s of table %s: create it"
                                  " there too",
                                  (*link)->name, (*link)->table));
            link = &(*link)->next;
        } else {
            drop_partition(link);
        }
    }
    arena_free(&arena);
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

bool watch_warning_update(struct watch_warning *warning, struct standby standby,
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
    watch_columns_update(&warning->columns, standby, view, state, &warning->tables);
    for (size_t i = 0; i < warning->columns.count; i++) {
        say(&round, mem_strdup(warning->columns.warnings[i]));
    }
    say_missing_partitions(&round, standby);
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
