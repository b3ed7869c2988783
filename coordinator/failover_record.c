/* Several processes write the record. Each reads it before it reads the control store, and writes
 * only if it is still the same, so older knowledge never replaces newer. */
#include "coordinator/failover_record.h"

#include "base/crash.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "coordinator/rules/recorded_group.h"
#include "coordinator/store/lost_commits.h"
#include "coordinator/store/lost_rewrites.h"
#include "coordinator/store/phase.h"
#include "coordinator/store/samples.h"
#include "coordinator/stores.h"
#include "coordinator/verdict_facts.h"
#include "targets/copies.h"
#include "targets/record.h"

#include <stdlib.h>

/* Named by the control store's lineage. It lets a store that has lost commits be noticed. */
#define FACT_GENERATION "generation"

enum {
    MOST_PASSES = 20,
    TIMEOUT_MS = 2000,
};

enum purpose {
    TO_WRITE,
    TO_REFRESH,
    TO_REOPEN,
    TO_CHECK_CONTROL,
};

struct keeper {
    struct control *control;
    const char *group;
    enum purpose purpose;
    struct target *reader;
    struct target *writer; /* NULL until there is something to write, unless it is the reader. */
    struct target_record stored;
    struct schema_memo memo;
    int writes;
    int64_t rewrites;    /* The count that the record is to have. */
    bool counts_rewrite; /* Until a write has raised it. */
};

/* A schema that cannot be compared must not hold up apply, nor pass for one that agrees. */
static char *describe_differences(const struct schema_audit *audit)
{
    struct schema_outcome outcome;
    struct error cause;
    if (verdict_facts_read_differences(audit, false, &outcome, &cause)) {
        return outcome.sentence;
    }
    free(outcome.sentence);
    return mem_format("the schemas could not be compared: %s", cause.message);
}

static bool gather(struct keeper *keeper, const struct group_state *group, struct facts *facts,
                   struct error *err)
{
    struct control *control = keeper->control;
    struct phase_point point = {0};
    struct source_state source = {0};
    struct table_copies copies = {0};
    bool ok =
        (group->phase != GROUP_FAILED_OVER || phase_load_point(control, group, &point, err)) &&
        source_state_read(control, group->name, &source, err) &&
        target_read_copies(keeper->reader, &copies, err) &&
        samples_read(control, group, facts, err);
    if (ok) {
        char *difference = describe_differences(
            &(struct schema_audit){control, group, keeper->reader, 0, &keeper->memo});
        struct recorded_group recorded = {
            .state = *group,
            .lsn_format = lsn_format_in_use(),
            .forced_reason = point.forced_reason,
            .lost_copy = verdict_facts_lost_copy(group, &source, &copies),
            .difference = difference,
        };
        recorded.state.phase = point.finished ? GROUP_FAILED_OVER : GROUP_OPEN;
        recorded_group_to_facts(&recorded, facts);
        free(difference);
    }
    table_copies_free(&copies);
    source_state_free(&source);
    phase_point_free(&point);
    return ok;
}

static bool is_stored(const struct target_record *stored, const struct facts *wanted)
{
    bool same = stored->stage == TARGET_FOLLOWING && stored->facts.count == wanted->count;
    for (size_t i = 0; same && i < wanted->count; i++) {
        const struct fact *fact = &wanted->items[i];
        const struct fact *old = facts_find(&stored->facts, fact->kind, fact->parent, fact->name);
        same = old != NULL && text_equal(old->value, fact->value);
    }
    return same;
}

static bool store(struct keeper *keeper, const struct group_state *group,
                  const struct facts *wanted, struct error *err)
{
    if (keeper->writer == NULL) {
        keeper->writer = stores_open_target(keeper->control, group, false, TIMEOUT_MS, err);
    }
    bool is_written = false;
    bool ok = keeper->writer != NULL &&
              target_write_record(keeper->writer, &keeper->stored, wanted, &is_written, err) &&
              CRASH_POINT("record.written");
    keeper->writes += is_written;
    keeper->counts_rewrite = keeper->counts_rewrite && !is_written;
    return ok;
}

static bool mark_reopened(const struct keeper *keeper, struct error *err)
{
    const char *reason = "it was reopened after a failover of its target alone, and the target may "
                         "have been written to since";
    return source_state_mark_diverged(keeper->control, keeper->group, reason, err) &&
           CRASH_POINT("reopen.marked_diverged");
}

/* A target with no record at all is found out by its progress and its copies. */
static bool has_gone_back(const struct target_record *record, int64_t rewrites)
{
    return record->revision > 0 && lost_rewrites_find(&record->facts) < rewrites;
}

bool failover_record_has_gone_back(struct control *control, struct target *target,
                                   const char *group, bool *has, struct error *err)
{
    struct target_record record = {0};
    int64_t rewrites = 0;
    bool ok = lost_rewrites_read(control, group, &rewrites, err) &&
              target_read_record(target, &record, err);
    *has = ok && has_gone_back(&record, rewrites);
    facts_free(&record.facts);
    return ok;
}

/* The group is marked before a write puts the count right. */
static bool check_rewrites(struct keeper *keeper, int64_t expected, struct error *err)
{
    int64_t found = lost_rewrites_find(&keeper->stored.facts);
    keeper->rewrites = (found > expected ? found : expected) + (keeper->counts_rewrite ? 1 : 0);
    return !has_gone_back(&keeper->stored, expected) ||
           source_state_mark_diverged(keeper->control, keeper->group, FAILOVER_RECORD_GONE_BACK,
                                      err);
}

/* Loads the group, after the record has been read, and starts `wanted` with its generation. */
static struct group_state *load_group(const struct keeper *keeper, struct facts *wanted,
                                      struct error *err)
{
    struct control *control = keeper->control;
    char *lineage = NULL;
    struct group_state *group = group_state_load(control, keeper->group, err);
    bool ok = group != NULL && lost_commits_lineage(control, group, &lineage, err);
    if (ok && lineage != NULL) {
        const struct fact *fact = facts_find(&keeper->stored.facts, FACT_GENERATION, "", lineage);
        int64_t seen = fact != NULL ? strtoll(fact->value, NULL, 10) : 0;
        ok = group->generation >= seen || (lost_commits_report(control, keeper->group, seen, err) &&
                                           group_state_refresh(control, &group, err));
        const char *generation = arena_format(&wanted->arena, "%" PRId64, group->generation);
        facts_add(wanted, (struct fact){FACT_GENERATION, "", lineage, generation});
    }
    free(lineage);
    if (!ok) {
        group_state_free(group);
    }
    return ok ? group : NULL;
}

static bool pass(struct keeper *keeper, bool *is_done, struct error *err)
{
    const struct target_record *stored = &keeper->stored;
    *is_done = true;
    int64_t rewrites = 0;
    if (!lost_rewrites_read(keeper->control, keeper->group, &rewrites, err) ||
        !target_read_record(keeper->reader, &keeper->stored, err)) {
        return false;
    }
    if (stored->stage != TARGET_FOLLOWING && (keeper->purpose != TO_REOPEN || keeper->writes > 0)) {
        return keeper->purpose != TO_WRITE || target_fail_not_following(keeper->reader, err);
    }
    if (stored->revision == 0 && keeper->purpose != TO_WRITE) {
        return true;
    }
    if ((stored->stage > TARGET_FENCED && !mark_reopened(keeper, err)) ||
        !check_rewrites(keeper, rewrites, err)) {
        return false;
    }
    struct facts wanted = {0};
    lost_rewrites_add(&wanted, keeper->rewrites);
    struct group_state *group = load_group(keeper, &wanted, err);
    bool ok = group != NULL &&
              (keeper->purpose == TO_CHECK_CONTROL || gather(keeper, group, &wanted, err));
    if (ok && keeper->purpose != TO_CHECK_CONTROL && !is_stored(stored, &wanted)) {
        ok = store(keeper, group, &wanted, err);
        *is_done = keeper->writes > 1;
    }
    group_state_free(group);
    facts_free(&wanted);
    return ok;
}

/* A write is checked once more, since another process may have found the record right just before
 * it, and so have written nothing. */
static bool keep(struct keeper *keeper, struct error *err)
{
    bool ok = true;
    bool is_done = false;
    for (int i = 0; ok && !is_done && i < MOST_PASSES; i++) {
        ok = pass(keeper, &is_done, err);
    }
    facts_free(&keeper->stored.facts);
    schema_memo_free(&keeper->memo);
    return ok &&
           (is_done || error_set(err, ERROR_HELD, "the target's record of group %s keeps changing",
                                 keeper->group));
}

bool failover_record_write(struct control *control, struct target *target, const char *group,
                           struct error *err)
{
    return keep(&(struct keeper){control, group, TO_WRITE, target, .writer = target}, err);
}

bool failover_record_count_rewrite(struct control *control, struct target *target,
                                   const char *group, struct error *err)
{
    struct keeper keeper = {
        control, group, TO_WRITE, target, .writer = target, .counts_rewrite = true};
    return keep(&keeper, err) && lost_rewrites_write(control, group, keeper.rewrites, err);
}

bool failover_record_after_claim(const struct control *control, struct target *target,
                                 const char *group, struct error *err)
{
    struct control *own = control_open_again(control, err);
    bool ok = own != NULL && failover_record_write(own, target, group, err);
    control_free(own);
    /* No change is to blame, so the queue is not to stop. */
    if (!ok && !error_is_transient(err) && err->kind != ERROR_FENCED) {
        err->kind = ERROR_UNAVAILABLE;
    }
    return ok;
}

static bool may_have_record(const struct control *control, const struct group_state *group,
                            enum purpose purpose)
{
    bool was_used = purpose == TO_REOPEN || group->source_identity != NULL;
    for (size_t i = 0; i < group->queue_count; i++) {
        was_used = was_used || group->queues[i].epoch > 0;
    }
    struct url url = {0};
    struct error unknown; /* Opening the target will report it. */
    bool is_absent =
        control_resolve(control, group->target, &url, &unknown) && url_is_missing_file(&url);
    url_free(&url);
    return was_used && !is_absent;
}

static bool visit(struct control *control, const char *name, enum purpose purpose,
                  struct error *err)
{
    struct keeper keeper = {control, name, .purpose = purpose};
    struct group_state *group = group_state_load(control, name, err);
    bool ok = group != NULL;
    if (ok && may_have_record(control, group, purpose)) {
        keeper.reader = stores_open_target_briefly(control, group, TIMEOUT_MS, err);
        ok = keeper.reader != NULL && keep(&keeper, err);
    }
    target_free(keeper.writer);
    target_free(keeper.reader);
    group_state_free(group);
    return ok;
}

bool failover_record_refresh(struct control *control, const char *group, struct error *err)
{
    return visit(control, group, TO_REFRESH, err);
}

void failover_record_report(struct control *control, const char *group)
{
    struct error err = {0};
    if (!failover_record_refresh(control, group, &err)) {
        log_warning("the target has not been told of this yet, so failover --target would not know "
                    "it: %s",
                    err.message);
    }
}

void failover_record_check_control(struct control *control, const char *group)
{
    struct error err = {0};
    if (control_has_leases(control) && !visit(control, group, TO_CHECK_CONTROL, &err)) {
        log_warning("the control store could not be compared with the target's record: %s",
                    err.message);
    }
}

bool failover_record_reopen(struct control *control, const char *group, struct error *err)
{
    return visit(control, group, TO_REOPEN, err);
}
