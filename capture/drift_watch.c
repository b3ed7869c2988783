#include "capture/drift_watch.h"

#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "base/ticker.h"
#include "capture/drift_watch_schema.h"
#include "capture/drift_watch_warning.h"
#include "capture/sampler.h"
#include "capture/source_setup.h"
#include "coordinator/rules/repair_hint.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    LOOK_INTERVAL_MS = 1000
};

/* A fingerprint is stored only when the table has changed, to spare the control store a write for
 * each table and look. The latest stands in for the stored one for as long as that stays. */
struct memory {
    const char *stored;
    const char *latest;
};

struct drift_watch {
    char *group;
    char *slot;
    pthread_t starter; /* Takes the first look, and then sets one of the next two. */
    struct ticker *ticker;
    struct error failure;
    bool is_starting;

    /* As in struct stream_position. */
    _Atomic lsn_t first_lsn;
    _Atomic lsn_t latest_lsn;
    _Atomic lsn_t barrier_lsn;

    /* The thread's own, once it runs. */
    struct site_client site;
    struct group_state *group_state;
    struct source *source; /* NULL after a failure. */
    struct map memories;   /* By table. They are in `arena`. */
    struct arena arena;
    struct drift_watch_warning warning;
    struct drift_watch_schema schema;
    struct sampler sampler;
    bool holds_too_much;
    struct error logged; /* The failure of the last look. */
};

/* A table that is still to be copied may change as it likes: its copy will show the result. */
static void list_loaded(const struct drift_watch *watch, const struct source_state *state,
                        struct source_audit *audit)
{
    audit->findings = arena_alloc(&audit->arena, state->table_count, sizeof *audit->findings);
    for (size_t i = 0; i < state->table_count; i++) {
        const struct source_state_table *table = &state->tables[i];
        if (table->loaded) {
            const struct memory *memory =
                map_get(&watch->memories, table->name, strlen(table->name));
            bool is_remembered = memory != NULL && text_equal(memory->stored, table->fingerprint);
            audit->findings[audit->count++] = (struct source_finding){
                .table = table->name,
                .earlier = is_remembered ? memory->latest : table->fingerprint,
            };
        }
    }
}

static bool store_finding(struct drift_watch *watch, const char *stored,
                          const struct source_finding *finding, struct error *err)
{
    /* One write for both, so a crash cannot keep the fingerprint and lose the reason. */
    const struct note note = {NOTE_FINGERPRINT,
                              watch->group,
                              finding->table,
                              .earlier = stored,
                              .current = finding->current,
                              .text = finding->reason};
    if (!site_client_note(watch->site, &note, err)) {
        return false;
    }
    if (finding->reason != NULL) {
        drift_watch_schema_hasten(&watch->schema, true);
        struct error advice = {0};
        error_record_hint(
            &advice,
            "make the same change to the target's schema, then run: lockstep verify %s --repair",
            watch->group);
        repair_hint_fit(watch->group_state, advice.hint, sizeof advice.hint);
        log_warning("group %s has diverged: %s; %s", watch->group, finding->reason, advice.hint);
    }
    if (finding->notice != NULL) {
        log_warning("group %s: table %s: %s", watch->group, finding->table, finding->notice);
    }
    return true;
}

static bool store_findings(struct drift_watch *watch, const struct source_state *state,
                           const struct source_audit *audit, struct error *err)
{
    map_free(&watch->memories, NULL);
    arena_reset(&watch->arena);
    for (size_t i = 0; i < audit->count; i++) {
        const struct source_finding *finding = &audit->findings[i];
        const struct source_state_table *table = source_state_table(state, finding->table);
        const char *stored = table->fingerprint;
        /* A reason that lasts comes back after it has been cleared. */
        bool is_due = finding->is_changed || (finding->reason != NULL && table->diverged == NULL);
        if (!is_due && stored != NULL) {
            struct memory *memory = arena_alloc(&watch->arena, 1, sizeof *memory);
            memory->stored = arena_strdup(&watch->arena, stored);
            memory->latest = arena_strdup(&watch->arena, finding->current);
            map_put(&watch->memories, finding->table, strlen(finding->table), memory);
        } else if (!store_finding(watch, stored, finding, err)) {
            return false;
        }
    }
    return true;
}

static bool report_slot(struct drift_watch *watch, const struct source_state *state,
                        struct error *err)
{
    struct source_slot slot = {0};
    if (!source_read_slot(watch->source, watch->slot, &slot, err)) {
        return false;
    }
    int64_t limit_mb = watch->group_state->settings.slot_warn_mb;
    bool holds_too_much = slot.held_bytes > limit_mb * (int64_t)MEBIBYTE;
    if (holds_too_much && !watch->holds_too_much) {
        log_warning("the source keeps %" PRId64 " MB of its log for %s, past slot_warn_mb=%" PRId64
                    ", and its disk may fill; to see why, run: lockstep status %s",
                    slot.held_bytes / (int64_t)MEBIBYTE, watch->slot, limit_mb, watch->group);
    }
    watch->holds_too_much = holds_too_much;

    const char *warning = watch->warning.text.size == 0 ? NULL : buf_text(&watch->warning.text);
    const struct source_state_slot *row = source_state_slot(state, watch->slot);
    const struct note note = {NOTE_SLOT_SIZE, watch->group, watch->slot,
                              .held_bytes = slot.held_bytes, .text = warning};
    return (row != NULL && row->held_bytes == slot.held_bytes &&
            text_equal(row->warning, warning)) ||
           site_client_note(watch->site, &note, err);
}

/* Another database at the same address would pass for one that has lost all its tables. */
static bool connect_source(struct drift_watch *watch, struct error *err)
{
    watch->source = source_setup_reach(watch->site, watch->group_state, err);
    return watch->source != NULL &&
           source_setup_check_identity(watch->source, watch->group_state, err);
}

static bool sample(struct drift_watch *watch, struct error *err)
{
    bool ok = sampler_run(&watch->sampler, watch->site, watch->source, watch->group, err);
    if (watch->sampler.has_changes) {
        drift_watch_schema_hasten(&watch->schema, watch->sampler.has_news);
    }
    return ok;
}

void drift_watch_pass(struct drift_watch *watch, lsn_t lsn, bool is_barrier)
{
    if (watch->first_lsn == LSN_NONE) {
        watch->first_lsn = lsn;
    }
    if (is_barrier) {
        watch->barrier_lsn = lsn;
    }
    atomic_store_explicit(&watch->latest_lsn, lsn, memory_order_release);
}

/* In the opposite order, so that no barrier up to `latest_lsn` is missed. */
static struct stream_position read_stream(const struct drift_watch *watch)
{
    struct stream_position stream = {.latest_lsn = watch->latest_lsn};
    stream.barrier_lsn = watch->barrier_lsn;
    stream.first_lsn = watch->first_lsn;
    return stream;
}

static bool look(struct drift_watch *watch, struct error *err)
{
    struct source_state state = {0};
    bool ok = site_client_read(watch->site, watch->group, &watch->group_state, &state, err);
    /* What the old source does after a failover has no bearing on its point. */
    if (!ok || watch->group_state->phase != GROUP_OPEN) {
        source_state_free(&state);
        return ok;
    }
    struct source_audit audit = {0};
    ok = watch->source != NULL || connect_source(watch, err);
    if (ok) {
        const struct stream_position stream = read_stream(watch);
        watch->sampler.barrier_lsn = stream.barrier_lsn;
        list_loaded(watch, &state, &audit);
        ok = sample(watch, err) && source_audit(watch->source, &audit, err) &&
             store_findings(watch, &state, &audit, err) &&
             drift_watch_schema_store(&watch->schema, watch->site, watch->source,
                                      watch->group_state, &stream, err) &&
             drift_watch_warning_update(&watch->warning, watch->source, watch->group_state, &state,
                                        &audit, err) &&
             report_slot(watch, &state, err);
    }
    if (!ok) {
        source_free(watch->source);
        watch->source = NULL;
    }
    arena_free(&audit.arena);
    source_state_free(&state);
    return ok || error_wrap(err, "checking the source for schema changes");
}

static void tick(void *context)
{
    struct drift_watch *watch = context;
    struct error err = {0};
    if (look(watch, &err)) {
        err.message[0] = '\0';
    } else if (strcmp(err.message, watch->logged.message) != 0) {
        log_error(&err);
    }
    watch->logged = err;
    /* Also once the source is lost: the last look may have stored something that the target lacks.
     */
    drift_watch_schema_compare(&watch->schema, watch->site, watch->group);
}

static void *begin(void *context)
{
    struct drift_watch *watch = context;
    if (look(watch, &watch->failure)) {
        watch->ticker = ticker_start(LOOK_INTERVAL_MS, tick, watch, &watch->failure);
    }
    return NULL;
}

bool drift_watch_await(struct drift_watch *watch, struct error *err)
{
    if (watch->is_starting) {
        pthread_join(watch->starter, NULL);
        watch->is_starting = false;
    }
    if (watch->ticker == NULL) {
        *err = watch->failure;
    }
    return watch->ticker != NULL;
}

void drift_watch_stop(struct drift_watch *watch)
{
    if (watch == NULL) {
        return;
    }
    struct error ignored;
    (void)drift_watch_await(watch, &ignored);
    ticker_stop(watch->ticker);
    drift_watch_warning_free(&watch->warning);
    schema_facts_forget(&watch->schema.known);
    sampler_free(&watch->sampler);
    map_free(&watch->memories, NULL);
    arena_free(&watch->arena);
    source_free(watch->source);
    group_state_free(watch->group_state);
    site_client_close(watch->site);
    free(watch->slot);
    free(watch->group);
    free(watch);
}

struct drift_watch *drift_watch_start(const struct drift_watch_options *options, struct error *err)
{
    struct drift_watch *watch = mem_zeroed(1, sizeof *watch);
    watch->group = mem_strdup(options->group);
    watch->slot = mem_strdup(options->slot);
    watch->is_starting = site_client_open_again(options->site, &watch->site, err) &&
                         (pthread_create(&watch->starter, NULL, begin, watch) == 0 ||
                          error_set(err, ERROR_UNAVAILABLE, "cannot start a thread"));
    if (!watch->is_starting) {
        drift_watch_stop(watch);
        return NULL;
    }
    return watch;
}
