/* The fast way to apply changes: table by table, folded, in sets, and none waiting for the last.
 *
 * Without triggers and foreign keys a change to one table cannot bear on another, so they are taken
 * apart. A change that fires a trigger or a rule could see anything, and nothing passes it.
 *
 * A duplicate row fails at the server, and so as a rule does a missing one. Results may still be on
 * their way when this returns; the commit collects them. */
#include "base/mem.h"
#include "targets/postgres/copy_run.h"
#include "targets/postgres/deferred.h"
#include "targets/postgres/sets.h"
#include "targets/postgres/statement.h"

#include <stdlib.h>
#include <string.h>

/* Fewer rows cost less in a statement each. */
#define MIN_SET 3
/* Bounds the memory that folding takes. Each COPY costs the server over a millisecond to set up,
 * so a round should need only one for each table. */
#define MAX_FOLDED ((size_t)131072)
/* Having the server check a count slows a statement a little, and checking it ourselves costs the
 * transaction a round trip. */
#define MAX_SERVER_CHECKS 256

struct pass {
    struct pg_target *connection;
    size_t singles;
};

static bool judge_count(void *context, PGresult *result, struct error *err)
{
    struct pg_plan *plan = context;
    pg_deferred_note(plan, result);
    return strcmp(PQcmdTuples(result), "1") == 0 ||
           error_set(err, ERROR_FAILED, "table %s: a change matched %s rows", plan->layout.name,
                     PQcmdTuples(result));
}

static bool send_change(struct pass *pass, struct pg_plan *plan, const struct change *change,
                        struct error *err)
{
    struct pg_target *connection = pass->connection;
    if (!pg_plan_shape(connection, plan, change, err)) {
        return false;
    }
    bool is_plain = !plan->layout.reacts && !plan->has_deferrable;
    bool can_miss = change->op == CHANGE_UPDATE || change->op == CHANGE_DELETE;
    bool server_checks = is_plain && can_miss && pg_sets_suit(plan, change->op) &&
                         pass->singles++ < MAX_SERVER_CHECKS;
    struct pg_statement *statement = pg_plan_statement(
        connection, plan, change->op, server_checks ? PG_WRITE_OR_FAIL : PG_WRITE, err);
    if (statement == NULL) {
        return false;
    }
    struct pg_params params;
    if (!pg_plan_bind(connection, statement, change, &params, err)) {
        return error_wrap(err, "table %s", plan->layout.name);
    }
    bool we_check = can_miss ? !server_checks : change->op == CHANGE_INSERT && !is_plain;
    struct pg_judge judge = {we_check ? judge_count : NULL, pg_plan_name_table, plan};
    return pg_pipeline_execute(connection->pipeline, statement->name, params, judge, err);
}

/* How many steps can go with the first, for which the plan is shaped. */
static size_t count_alike(const struct pg_plan *plan, const struct fold_step *steps, size_t count)
{
    if (steps[0].is_irregular || !pg_sets_suit(plan, steps[0].change.op)) {
        return 1;
    }
    size_t alike = 1;
    while (alike < count && !steps[alike].is_irregular && steps[alike].round == steps[0].round &&
           steps[alike].change.op == steps[0].change.op &&
           pg_plan_has_shape(plan, &steps[alike].change)) {
        alike++;
    }
    return alike;
}

static bool send_alike(struct pass *pass, struct pg_plan *plan, const struct fold_step *steps,
                       size_t count, struct error *err)
{
    if (steps[0].change.op == CHANGE_INSERT && pg_statement_role(plan, CHANGE_INSERT) == NULL &&
        pg_copy_run_pays(pass->connection, count)) {
        return pg_copy_run(pass->connection, plan, steps, count, err);
    }
    for (size_t at = 0; at < count;) {
        size_t sent = 0;
        if (count - at >= MIN_SET &&
            !pg_sets_send(pass->connection, plan, steps + at, count - at, &sent, err)) {
            return false;
        }
        if (sent == 0 && !send_change(pass, plan, &steps[at].change, err)) {
            return false;
        }
        at += sent > 0 ? sent : 1;
    }
    return true;
}

static bool send_fold(struct pass *pass, struct pg_plan *plan, const struct fold *fold,
                      struct error *err)
{
    for (size_t at = 0; at < fold->step_count;) {
        const struct fold_step *steps = &fold->steps[at];
        if (!pg_plan_shape(pass->connection, plan, &steps->change, err)) {
            return false;
        }
        size_t alike = count_alike(plan, steps, fold->step_count - at);
        if (!send_alike(pass, plan, steps, alike, err)) {
            return false;
        }
        at += alike;
    }
    for (size_t i = 0; i < plan->source->column_count; i++) {
        if (!pg_sets_vet(pass->connection, plan, i, fold->dropped[i], err)) {
            return false;
        }
    }
    return true;
}

/* The changes have one description. */
static bool send_run(struct pass *pass, const struct change *const *changes, size_t count,
                     struct error *err)
{
    struct pg_plan *plan = pg_plan_for(pass->connection, changes[0]->table, false, err);
    bool ok = plan != NULL;
    if (ok && count > 1 && !plan->has_deferrable) {
        struct arena arena = {0};
        struct fold fold = fold_changes(changes, count, &plan->rules, &arena);
        ok = send_fold(pass, plan, &fold, err);
        arena_free(&arena);
        return ok;
    }
    for (size_t i = 0; ok && i < count; i++) {
        ok = send_change(pass, plan, changes[i], err);
    }
    return ok;
}

/* Sorts by `families`, which numbers each change's table from 0, and otherwise keeps the order. */
static bool send_by_table(struct pass *pass, const struct change *changes, const size_t *families,
                          size_t count, struct error *err)
{
    size_t *starts = mem_zeroed(count + 1, sizeof *starts);
    const struct change **sorted = (const struct change **)mem_zeroed(count + 1, sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        starts[families[i] + 1]++;
    }
    for (size_t i = 1; i < count; i++) {
        starts[i] += starts[i - 1];
    }
    for (size_t i = 0; i < count; i++) {
        sorted[starts[families[i]]++] = &changes[i];
    }
    bool ok = true;
    for (size_t at = 0, end = 0; ok && at < count; at = end) {
        while (end < count && sorted[end]->table == sorted[at]->table) {
            end++;
        }
        ok = send_run(pass, sorted + at, end - at, err);
    }
    free((void *)sorted);
    free(starts);
    return ok;
}

/* Sends the changes up to and including the first that fires anything, and says how many. Several
 * descriptions, and the names of a table and its partitions, can mean the same rows. */
static bool send_stretch(struct pass *pass, const struct change *changes, size_t count,
                         size_t *families, size_t *sent, struct error *err)
{
    struct map seen = {0};
    struct pg_plan *plan = NULL;
    size_t quiet = 0;
    for (; quiet < count; quiet++) {
        plan = pg_plan_for(pass->connection, changes[quiet].table, false, err);
        if (plan == NULL || plan->layout.reacts) {
            break;
        }
        const int64_t *root = &plan->layout.root_oid;
        const size_t *first = map_get(&seen, root, sizeof *root);
        families[quiet] = first != NULL ? *first : seen.count;
        if (first == NULL) {
            map_put(&seen, root, sizeof *root, &families[quiet]);
        }
    }
    map_free(&seen, NULL);
    *sent = quiet + (quiet < count);
    return plan != NULL && send_by_table(pass, changes, families, quiet, err) &&
           (quiet == count || send_change(pass, plan, &changes[quiet], err));
}

bool pg_target_apply_all(struct target *target, const struct change *changes, size_t count,
                         struct error *err)
{
    struct pass pass = {.connection = pg_target_of(target)};
    size_t *families = mem_zeroed((count < MAX_FOLDED ? count : MAX_FOLDED) + 1, sizeof *families);
    bool ok = true;
    for (size_t at = 0, sent = 0; ok && at < count; at += sent) {
        size_t most = count - at < MAX_FOLDED ? count - at : MAX_FOLDED;
        ok = send_stretch(&pass, changes + at, most, families, &sent, err);
    }
    free(families);
    return ok;
}
