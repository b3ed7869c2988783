#include "capture/sampler.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>

enum {
    REST_FACTOR = 10,
    /* Less new log than this is not worth a write by itself. It may be that of the last write. */
    QUIET_BYTES = 4096,
};

#define MINUTE_US (60 * US_PER_SECOND)
#define MAX_RATE 1e9

static const char *const kinds[] = {FACT_SAMPLED, FACT_SEQUENCE, FACT_UNREAD_SEQUENCE,
                                    FACT_POPULATED, FACT_LARGE_OBJECTS};

/* A peak is halved at each full minute, so a sequence that has come to rest is rarely written. */
static int64_t peak_rate(const struct sampler *sampler, const struct sequence_value *value,
                         int64_t now_us)
{
    struct sampled_sequence before;
    if (!sample_find_sequence(&sampler->sent, value->name, &before)) {
        return 0;
    }
    double steps = ((double)value->last - (double)before.last) / (double)value->increment;
    steps += steps < 0 ? value->cycle_steps : 0;
    double seconds = (double)(now_us - sampler->read_us) / (double)US_PER_SECOND;
    int64_t rate = (int64_t)ceil(fmin(fmax(steps, 0) / fmax(seconds, 1), MAX_RATE));
    int64_t peak = before.rate / (now_us / MINUTE_US != sampler->read_us / MINUTE_US ? 2 : 1);
    return rate > peak ? rate : peak;
}

static void add_sequences(const struct sampler *sampler, struct sample *sample, int64_t now_us)
{
    for (size_t i = 0; i < sample->sequences.count; i++) {
        const struct sequence_value *value = &sample->sequences.items[i];
        const struct fact *earlier = facts_find(&sampler->sent, FACT_SEQUENCE, "", value->name);
        if (!value->is_locked) {
            const char *text =
                arena_format(&sample->facts.arena, "%" PRId64 " %d %" PRId64, value->last,
                             value->is_used, peak_rate(sampler, value, now_us));
            facts_add(&sample->facts, (struct fact){FACT_SEQUENCE, "", value->name, text});
        } else if (earlier != NULL) {
            facts_add(&sample->facts, *earlier);
        }
    }
    facts_sort(&sample->facts);
}

static void list_changes(const struct facts *before, const struct facts *now, struct facts *changes)
{
    for (size_t i = 0; i < now->count; i++) {
        const struct fact *fact = &now->items[i];
        const struct fact *old = facts_find(before, fact->kind, "", fact->name);
        if (old == NULL || !text_equal(old->value, fact->value)) {
            facts_add(changes, *fact);
        }
    }
    for (size_t i = 0; i < before->count; i++) {
        const struct fact *old = &before->items[i];
        if (facts_find(now, old->kind, "", old->name) == NULL) {
            facts_add(changes, (struct fact){old->kind, "", old->name, NULL});
        }
    }
}

static bool is_news(const struct facts *before, const struct facts *now, const struct fact *change)
{
    struct sampled_sequence old;
    struct sampled_sequence sampled;
    return !text_equal(change->kind, FACT_SEQUENCE) ||
           !sample_find_sequence(before, change->name, &old) ||
           !sample_find_sequence(now, change->name, &sampled) || sampled.rate > old.rate;
}

static bool store(struct sampler *sampler, struct site_client site, const char *group,
                  const struct sample *sample, int64_t time_us, struct error *err)
{
    struct facts changes = {0};
    list_changes(&sampler->sent, &sample->facts, &changes);
    sampler->has_changes = changes.count > 0;
    for (size_t i = 0; i < changes.count && !sampler->has_news; i++) {
        sampler->has_news = is_news(&sampler->sent, &sample->facts, &changes.items[i]);
    }
    bool is_first = sampler->sent.count == 0;
    bool ok = true;
    if (changes.count > 0 || sample->lsn - sampler->sent_lsn > QUIET_BYTES ||
        sampler->barrier_lsn > sampler->sent_lsn) {
        const char *moment =
            arena_format(&changes.arena, "%" PRI_LSN " %" PRId64, sample->lsn, time_us);
        facts_add(&changes, (struct fact){FACT_SAMPLED, "", "", moment});
        const struct note note = {
            NOTE_FACTS, group,
            .facts = {changes.items, changes.count, kinds, is_first ? COUNT_OF(kinds) : 0}};
        ok = site_client_note(site, &note, err);
        sampler->sent_lsn = sample->lsn;
    }
    facts_free(&changes);
    return ok;
}

bool sampler_run(struct sampler *sampler, struct site_client site, struct source *source,
                 const char *group, struct error *err)
{
    int64_t start_us = clock_monotonic_us();
    int64_t time_us = clock_wall_us();
    sampler->has_changes = sampler->has_news = false;
    if (start_us < sampler->due_us) {
        return true;
    }
    struct sample sample = {0};
    bool ok = source_sample(source, &sample, err);
    sampler->due_us = start_us + (ok ? REST_FACTOR * (clock_monotonic_us() - start_us) : 0);
    if (!ok) {
        facts_free(&sample.facts);
        return false;
    }
    add_sequences(sampler, &sample, start_us);
    ok = store(sampler, site, group, &sample, time_us, err);
    facts_free(&sampler->sent);
    sampler->sent = sample.facts;
    sampler->read_us = start_us;
    /* A write whose answer was lost may have been made, so the next one sends everything. */
    if (!ok) {
        facts_free(&sampler->sent);
    }
    return ok;
}

void sampler_free(struct sampler *sampler)
{
    facts_free(&sampler->sent);
}
