/* Why the group may be called consistent afterwards: the source's stamp is read before the copy's
 * snapshot, so any change that the copy misses shows as another stamp. The recorded LSN is read
 * after it, so no failover is consistent at a point below what the copy holds. */
#include "ops/common/large_objects.h"

#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "coordinator/failover_record.h"
#include "coordinator/schema_version.h"
#include "coordinator/store/phase.h"
#include "coordinator/store/source_facts.h"
#include "coordinator/stores.h"
#include "targets/large_objects.h"

#include <inttypes.h>
#include <stdlib.h>

#define UNFINISHED "unfinished" /* No source has this stamp. */

struct copying {
    struct control *control;
    const struct group_state *group_state;
    struct source *source;
    const struct large_objects_options *options;
    struct url source_url;
};

/* NULL for a source of a kind that has none. */
static const char *stamp_of(struct sample *sample)
{
    facts_sort(&sample->facts);
    const struct fact *fact = facts_find(&sample->facts, FACT_LARGE_OBJECTS, "", "");
    return fact != NULL ? fact->value : NULL;
}

static bool note_copied(struct control *control, const char *group, lsn_t lsn, const char *stamp,
                        struct error *err)
{
    char *value = mem_format("%" PRI_LSN " %s", lsn, stamp);
    const struct fact fact = {FACT_LARGE_OBJECTS_COPIED, "", "", value};
    bool ok = source_facts_write(control, group, &(struct facts_change){&fact, .count = 1}, err);
    free(value);
    return ok;
}

/* Once a failover has closed the group, the target's objects may be the application's. */
static bool commit(void *context, struct sql *db, struct error *err)
{
    const struct copying *copying = context;
    bool is_excluded = copying->options->is_switchover;
    struct control_lock *lock =
        is_excluded ? NULL
                    : phase_exclude_failover(copying->control, copying->group_state->name,
                                             copying->options->timeout_ms, err);
    bool ok = sql_finish(db, is_excluded || lock != NULL, err);
    control_unlock(lock);
    return ok;
}

static bool copy(struct copying *copying, bool was_copied, struct error *err)
{
    const struct group_state *group = copying->group_state;
    const struct large_objects_options *options = copying->options;
    const struct large_object_copy request = {&copying->source_url, &group->ignored_objects,
                                              was_copied || options->replace, commit, copying};
    int64_t changed = 0;
    lsn_t lsn = LSN_NONE;
    struct target *target =
        stores_open_target(copying->control, group, false, options->timeout_ms, err);
    bool ok =
        target != NULL &&
        (!was_copied || note_copied(copying->control, group->name, LSN_NONE, UNFINISHED, err)) &&
        target_copy_large_objects(target, &request, &changed, err) &&
        (options->is_quiet || (source_current_lsn(copying->source, &lsn, err) &&
                               target_record_large_objects(target, lsn, err))) &&
        (changed == 0 || options->is_switchover ||
         failover_record_count_rewrite(copying->control, target, group->name, err));
    target_free(target);
    if (ok) {
        log_info("group %s: copied or removed %" PRId64 " large object%s", group->name, changed,
                 changed == 1 ? "" : "s");
    }
    return ok;
}

static bool copy_if_due(struct copying *copying, struct error *err)
{
    static const char *const kinds[] = {FACT_LARGE_OBJECTS_COPIED};
    const char *group = copying->group_state->name;
    struct sample sample = {0};
    struct facts stored = {0};
    bool ok = source_sample(copying->source, &sample, err) &&
              source_facts_read(copying->control, group, kinds, 1, &stored, err);
    const char *stamp = stamp_of(&sample);
    const char *copied = NULL;
    lsn_t copied_lsn = LSN_NONE;
    bool was_copied = sample_find_copied(&stored, &copied_lsn, &copied);
    bool is_due = !sample_same_large_objects(stamp, was_copied ? copied : "") ||
                  (copying->options->compare_anyway && !text_equal(stamp, ""));
    ok = ok && (!is_due || (copy(copying, was_copied, err) &&
                            note_copied(copying->control, group, sample.lsn, stamp, err)));
    facts_free(&stored);
    facts_free(&sample.facts);
    return ok;
}

bool large_objects_copy(struct control *control, const struct group_state *group,
                        struct source *source, const struct large_objects_options *options,
                        struct error *err)
{
    struct copying copying = {control, group, source, .options = options};
    struct url target = {0};
    bool ok = control_resolve(control, group->source, &copying.source_url, err) &&
              control_resolve(control, group->target, &target, err);
    if (ok && copying.source_url.scheme == target.scheme &&
        target_traits(&target).has_large_objects &&
        !object_list_has(&group->ignored_objects, "large_object", "", "*")) {
        ok = copy_if_due(&copying, err);
    }
    url_free(&target);
    url_free(&copying.source_url);
    return ok;
}

bool large_objects_are_due(struct control *control, const struct group_state *group, bool *is_due,
                           struct error *err)
{
    static const char *const kinds[] = {FACT_LARGE_OBJECTS, FACT_LARGE_OBJECTS_COPIED,
                                        FACT_SCHEMA_VERSION};
    *is_due = false;
    if (group->settings.ddl == DDL_OFF ||
        object_list_has(&group->ignored_objects, "large_object", "", "*")) {
        return true;
    }
    struct facts stored = {0};
    struct url target = {0};
    bool ok = source_facts_read(control, group->name, kinds, COUNT_OF(kinds), &stored, err);
    if (ok && facts_find(&stored, FACT_SCHEMA_VERSION, "", "") != NULL &&
        sample_has_new_large_objects(&stored)) {
        ok = control_resolve(control, group->target, &target, err);
        *is_due = ok && target_traits(&target).has_large_objects;
    }
    url_free(&target);
    facts_free(&stored);
    return ok;
}

bool large_objects_trust(struct control *control, const char *group, struct source *source,
                         struct error *err)
{
    struct sample sample = {0};
    bool ok = source_sample(source, &sample, err);
    const char *stamp = stamp_of(&sample);
    ok = ok &&
         (stamp == NULL || stamp[0] == '\0' || note_copied(control, group, sample.lsn, stamp, err));
    facts_free(&sample.facts);
    return ok;
}
