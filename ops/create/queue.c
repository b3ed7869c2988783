#include "ops/create/create.h"

#include "base/lsn_text.h"
#include "base/mem.h"
#include "base/text.h"
#include "coordinator/failover_record.h"
#include "coordinator/rules/table_list.h"
#include "coordinator/store/generation.h"
#include "coordinator/store/group_update.h"
#include "coordinator/store/moves.h"
#include "coordinator/store/registry.h"
#include "coordinator/store/source_state.h"
#include "ops/common/joining_slot.h"
#include "ops/common/location_check.h"
#include "ops/common/new_tables.h"
#include "ops/common/quiesce.h"
#include "queue/queue.h"

#include <stdlib.h>
#include <string.h>

struct addition {
    struct control *control;
    const struct queue_request *request;
    struct arena arena;
    const struct assignment *assignments;
    struct route_change *routes;
    size_t route_count;
    lsn_t routing_lsn; /* At which the group's queues end. */
    bool claims_new_tables;
    char *store; /* As stored. */
    struct url url;
    bool has_leftover;
    struct queue_info leftover;
};

/* Relative, so that the folder can be moved whole. A bare ':' or '=' could be misread in a URL. */
char *create_default_store(const struct url *control, const char *queue, struct error *err)
{
    if (!url_is_file(control)) {
        error_record(err, ERROR_INPUT, "a control store on a server has no folder for queues");
        error_record_hint(err, "name the queue's store with --store, or \"store\" in a config "
                               "file: kafka://BROKERS/TOPIC, or a file on its applier's host");
        return NULL;
    }
    const char *file = strrchr(control->location, '/') + 1;
    return mem_format("%s%s.queues/%s.db", strpbrk(file, ":=") != NULL ? "sqlite:" : "", file,
                      queue);
}

static bool locate_store(struct addition *add, struct error *err)
{
    const struct queue_request *request = add->request;
    add->store = request->store != NULL
                     ? control_to_stored(add->control, request->store, err)
                     : create_default_store(control_url(add->control), request->name, err);
    return add->store != NULL && control_resolve(add->control, add->store, &add->url, err);
}

/* A store that cannot be opened is either missing, or refused later by queue_create. */
static bool find_leftover(struct addition *add, struct error *err)
{
    const struct queue_request *request = add->request;
    struct queue *queue =
        queue_open(&add->url, request->group, request->name, request->timeout_ms, err);
    if (queue == NULL) {
        return !error_is_transient(err);
    }
    add->has_leftover = queue_info(queue, &add->leftover, err);
    queue_free(queue);
    return add->has_leftover;
}

static bool leftover_was_fed(const struct addition *add)
{
    return add->has_leftover && add->leftover.next_sequence > 1;
}

static bool write_rows(struct addition *add, lsn_t start_lsn, struct error *err)
{
    struct control *control = add->control;
    const struct queue_request *request = add->request;
    return quiesce_check_open(control, request->group, err) &&
           registry_add_queue(control, request->group, request->name, add->store, start_lsn, err) &&
           location_check_unshared(control, request->name, add->store, true, err) &&
           group_update_settings(control, request->name, add->assignments, request->setting_count,
                                 err) &&
           moves_reroute(control, request->name, add->routes, add->route_count, add->routing_lsn,
                         err) &&
           registry_check_routes(control, request->group, err) &&
           source_state_reroute(control, request->group, add->claims_new_tables, err);
}

/* Finds what is wrong with the request before any producer is held up for it. */
static bool rehearse(struct addition *add, struct error *err)
{
    if (!control_begin(add->control, add->request->group, SQL_WRITE, err)) {
        return false;
    }
    bool ok = write_rows(add, LSN_NONE, err);
    control_finish(add->control, false, false, err);
    return ok;
}

static bool make_store(struct addition *add, lsn_t start_lsn, struct error *err)
{
    const struct queue_request *request = add->request;
    /* An empty store, as an interrupted add leaves, may start at an LSN that the group has left. */
    if (add->has_leftover && !leftover_was_fed(add) &&
        !queue_destroy(&add->url, request->group, request->name, err)) {
        return false;
    }
    return queue_create(&add->url, request->group, request->name, start_lsn, err);
}

/* The store is made before the rows commit, so a crash leaves a leftover and never a lost queue. */
static bool commit(struct addition *add, lsn_t start_lsn, struct error *err)
{
    const char *group = add->request->group;
    if (!control_begin(add->control, group, SQL_WRITE, err)) {
        return false;
    }
    bool ok = write_rows(add, start_lsn, err) && make_store(add, start_lsn, err);
    return generation_announce(add->control, group, ok, NULL, err);
}

/* Whether the group is being declared again over its old stores, as after losing the control store.
 * Nothing is rerouted then, and the queues may end at different LSNs. */
static bool is_rebuild(const struct addition *add, const struct group_state *group)
{
    for (size_t i = 0; i < group->queue_count; i++) {
        if (group->queues[i].epoch > 0) {
            return false;
        }
    }
    return leftover_was_fed(add);
}

static bool join_quiesced(struct addition *add, lsn_t *start_lsn, struct error *err)
{
    const struct queue_request *request = add->request;
    lsn_t lsn = LSN_NONE;
    struct hold *hold =
        quiesce_take(add->control, request->group, "queue add", request->timeout_ms, &lsn, err);
    if (hold == NULL) {
        return false;
    }
    bool ok = true;
    if (!leftover_was_fed(add)) {
        *start_lsn = lsn;
    } else if (add->leftover.complete_lsn != lsn) {
        error_set(err, ERROR_INCONSISTENT,
                  "the leftover store %s is complete through LSN %s"
                  ", but the group is at LSN %s",
                  add->url.display, lsn_text(add->leftover.complete_lsn).text, lsn_text(lsn).text);
        ok = error_hint(err, "move it away, or name another with --store");
    }
    add->routing_lsn = lsn;
    /* Twice, since a capture that starts before the commit finds the slot needless and drops it. */
    ok = ok &&
         new_tables_find(add->control, request->group, add->routes, add->route_count,
                         &add->claims_new_tables, err) &&
         joining_slot_keep(add->control, request->group, err) && commit(add, *start_lsn, err) &&
         joining_slot_keep(add->control, request->group, err);
    hold_release(hold);
    return ok;
}

static bool parse_tables(struct addition *add, struct error *err)
{
    struct table_list tables = {0};
    if (add->request->tables != NULL &&
        !table_list_parse(add->request->tables, &add->arena, &tables, err)) {
        return false;
    }
    add->routes = arena_alloc(&add->arena, tables.count, sizeof *add->routes);
    add->route_count = tables.count;
    for (size_t i = 0; i < tables.count; i++) {
        add->routes[i] = (struct route_change){tables.names[i], true};
    }
    return true;
}

static bool add_to(struct addition *add, const struct group_state *group, lsn_t *start_lsn,
                   struct error *err)
{
    const struct queue_request *request = add->request;
    if (!text_equal(group->name, request->group)) {
        error_set(err, ERROR_INPUT, "%s is a queue, not a group", request->group);
        return error_hint(err, "use --group %s", group->name);
    }
    add->assignments =
        assignments_parse(request->settings, request->setting_count, true, &add->arena, err);
    if (add->assignments == NULL || !parse_tables(add, err) || !locate_store(add, err) ||
        !rehearse(add, err) || !find_leftover(add, err)) {
        return false;
    }
    /* An adopted store keeps its past, which the target's progress accounts for. */
    *start_lsn = LSN_NONE;
    return is_rebuild(add, group) ? commit(add, LSN_NONE, err) : join_quiesced(add, start_lsn, err);
}

bool create_queue(struct control *control, const struct queue_request *request, lsn_t *start_lsn,
                  struct error *err)
{
    if (!registry_check_name(request->name, err)) {
        return false;
    }
    struct addition add = {.control = control, .request = request, .claims_new_tables = true};
    struct group_state *group = group_state_load(control, request->group, err);
    bool ok = group != NULL && add_to(&add, group, start_lsn, err);
    if (ok) {
        failover_record_report(control, group->name);
    }
    group_state_free(group);
    url_free(&add.url);
    free(add.store);
    arena_free(&add.arena);
    return ok || error_wrap(err, "cannot add queue %s", request->name);
}
