#include "input/debezium/proof.h"

/* How one run of the connector numbered the transaction's events. */
struct numbering {
    int64_t origin; /* The place of its number 1; 0 if that is not known. */
    bool anchored;  /* Every event before that is known to be here. */
};

/* What a walk through the events shows. */
struct survey {
    struct numbering runs[DEBEZIUM_MAX_RUNS];
    struct proof fault; /* PROOF_WHOLE if there is none. */
    bool numbered_in_order;
    bool shares_positions;
    bool ends_at_count; /* The last event has END's count for its number, in `last_run`. */
    size_t last_run;
};

struct proof proof_by_counts(const struct gathering *gathering)
{
    for (size_t i = 0; i < GATHERED_COUNT(gathering->counts, struct entry_count); i++) {
        const struct collection *collection =
            GATHERED(gathering->counts, struct entry_count)[i].collection;
        if (collection->found < collection->expected) {
            return (struct proof){PROOF_SHORT, collection};
        }
    }
    return (struct proof){PROOF_UNCERTAIN, NULL};
}

static bool is_first_run(const struct gathering *gathering, size_t run)
{
    for (size_t i = 0; i < gathering->run_count; i++) {
        if ((gathering->row_runs >> i & 1) && gathering->runs[i] < gathering->runs[run]) {
            return false;
        }
    }
    return __builtin_popcountll(gathering->row_runs) >= gathering->commit.commit.begins;
}

/* A run that repeats an event ties its numbers to those of the run before. */
static void follow_numbering(const struct merge *merge, size_t index, struct survey *survey)
{
    const struct gathering *gathering = merge->gathering;
    const struct merged *record = &merge->group[index];
    struct numbering *run = &survey->runs[record->run];
    if (record->entry.number == 1) {
        run->origin = record->place;
        run->anchored =
            record->place == 1 && (gathering->commit.id.origin != ORIGIN_POSTGRES ||
                                   record->entry.position == gathering->commit.commit.begin_lsn ||
                                   is_first_run(gathering, record->run));
    }
    for (size_t i = record->original; i < index; i++) {
        const struct merged *other = &merge->group[i];
        const struct numbering *known = &survey->runs[other->run];
        if (other->original == record->original && known->origin > 0 &&
            known->origin + other->entry.number - 1 == other->place) {
            run->origin = other->entry.number == record->entry.number ? known->origin : run->origin;
            run->anchored |= known->anchored;
        }
    }
}

static void survey_group(const struct merge *merge, struct survey *survey)
{
    size_t rows = 0;
    survey->ends_at_count = false;
    for (size_t i = 0; i < merge->group_count; i++) {
        const struct merged *record = &merge->group[i];
        if (record->entry.number > merge->events) {
            survey->fault = (struct proof){PROOF_SHORT, NULL};
            return;
        }
        follow_numbering(merge, i, survey);
        survey->numbered_in_order &= record->entry.number == record->place;
        if (record->entry.number == merge->gathering->commit.number) {
            survey->ends_at_count = true;
            survey->last_run = record->run;
        }
        if (record->original != i) {
            continue;
        }
        record->entry.event.collection->distinct++;
        rows += record->entry.op != 'm';
        if (record->entry.half != HALF_NONE && !merge_other_half(merge, i)) {
            survey->fault = (struct proof){PROOF_HALF_MISSING, record->entry.event.collection};
        }
    }
    survey->shares_positions |= rows > 1;
}

static bool survey_events(struct gathering *gathering, struct merge *merge, struct survey *survey,
                          struct error *err)
{
    const struct entry_count *counts = GATHERED(gathering->counts, struct entry_count);
    size_t count = GATHERED_COUNT(gathering->counts, struct entry_count);
    for (size_t i = 0; i < count; i++) {
        counts[i].collection->distinct = 0;
    }
    if (!merge_start(merge, gathering, err)) {
        return false;
    }
    while (merge->heap_count > 0) {
        if (!merge_next(merge, err)) {
            return false;
        }
        survey_group(merge, survey);
    }
    for (size_t i = 0; i < count && survey->fault.outcome != PROOF_HALF_MISSING; i++) {
        if (counts[i].collection->distinct < counts[i].collection->expected) {
            survey->fault = (struct proof){PROOF_SHORT, counts[i].collection};
        }
    }
    return true;
}

/* A table that may have more to come. With `only_cut`, one of those that also has fewer events than
 * ENDs have counted, so that its end is evidently not in the input. */
static const struct collection *find_unfinished(const struct gathering *gathering, bool only_cut)
{
    const struct collection *found = NULL;
    for (size_t i = 0; i < gathering->inventory->collection_count; i++) {
        const struct collection *collection = gathering->inventory->collections[i];
        bool is_cut = collection->received < collection->announced;
        bool matters = only_cut ? is_cut && collection->turn == gathering->turn
                                : is_cut || collection->partition_count > 0;
        if (matters && !gather_is_past(gathering, collection) && (!found || is_cut)) {
            found = collection;
        }
    }
    return found;
}

/* Whether the events that a transaction's last BEGIN led to are here, and so the ones before. */
static bool last_run_is_whole(const struct gathering *gathering, int64_t events,
                              const struct survey *survey, enum extent extent)
{
    int64_t count = gathering->commit.number;
    if (count == 0) {
        return events == 0 || extent == EXTENT_WATERMARKS;
    }
    const struct numbering *run = &survey->runs[survey->last_run];
    if (!survey->ends_at_count || run->origin != events - count + 1) {
        return false;
    }
    /* An earlier run that was cut off at just that count would look the same. */
    bool is_last = gathering->commit.id.origin != ORIGIN_POSTGRES ||
                   (run->origin > 1 && gathering->commit.commit.begins == 2) ||
                   __builtin_popcountll(gathering->row_runs) >= gathering->commit.commit.begins ||
                   gather_run_went_on(gathering, survey->last_run);
    return is_last && (run->anchored || extent == EXTENT_WATERMARKS);
}

static struct proof judge(const struct gathering *gathering, const struct merge *merge,
                          const struct survey *survey, enum extent extent)
{
    const struct proof whole = {PROOF_WHOLE, NULL};
    bool begun_once = gathering->commit.commit.begins == 1;
    if (begun_once && !gathering->has_repeats && !survey->shares_positions &&
        survey->numbered_in_order && merge->events == gathering->commit.number) {
        return whole;
    }
    if (extent == EXTENT_UNKNOWN || gather_gap(gathering)) {
        return (struct proof){PROOF_UNCERTAIN, NULL};
    }
    bool has_watermarks = extent == EXTENT_WATERMARKS;
    const struct collection *unfinished = find_unfinished(gathering, begun_once);
    if (!unfinished || (begun_once && has_watermarks) ||
        (!begun_once && last_run_is_whole(gathering, merge->events, survey, extent)) ||
        (has_watermarks && merge->events > 0 &&
         gather_run_went_on(gathering, merge->group[merge->group_count - 1].run))) {
        return whole;
    }
    return (struct proof){PROOF_UNCERTAIN, unfinished};
}

bool proof_find(struct gathering *gathering, struct merge *merge, enum extent extent,
                struct proof *proof, struct error *err)
{
    struct survey survey = {.numbered_in_order = true};
    if ((extent != EXTENT_UNKNOWN && !gather_all(gathering, err)) ||
        !survey_events(gathering, merge, &survey, err)) {
        return false;
    }
    *proof = survey.fault.outcome != PROOF_WHOLE ? survey.fault
                                                 : judge(gathering, merge, &survey, extent);
    return true;
}
