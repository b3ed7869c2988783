/* Each server sends the hash and the place of each suspect row, sorted by hash, into a temporary
 * file. Merging the two leaves the rows that one side lacks, and only those are fetched. */
#include "base/mem.h"
#include "base/temporary_file.h"
#include "ops/verify/hashed.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#define FETCH_ROWS 16384

struct entry {
    int64_t hash;
    struct row_place place;
    uint32_t is_present; /* Not past the file's end. */
};

struct side {
    struct hashed *hashed;
    int number;
    FILE *file;
    struct entry next;
    struct row_place *places; /* Of the rows that wait to be fetched. */
    size_t count;
    struct buf scratch;
};

static bool fail_file(struct error *err)
{
    error_errno(err, "cannot keep the rows' hashes in a temporary file");
    return error_hint(err, "set TMPDIR to a folder with more room");
}

/* The place within a partition comes as "(PAGE,ITEM)". */
static bool take_entry(void *context, const struct value *values, struct error *err)
{
    struct side *side = context;
    uint32_t parts[2] = {0};
    for (uint32_t i = 1, part = 0; i + 1 < values[2].size; i++) {
        char c = values[2].data[i];
        if (c == ',') {
            part = 1;
        } else {
            parts[part] = parts[part] * 10 + (uint32_t)(c - '0');
        }
    }
    const struct entry entry = {(int64_t)hashed_number(&values[0]),
                                {(uint32_t)hashed_number(&values[1]), parts[0], parts[1]},
                                true};
    return fwrite(&entry, sizeof entry, 1, side->file) == 1 || fail_file(err);
}

static bool advance(struct side *side, struct error *err)
{
    if (fread(&side->next, sizeof side->next, 1, side->file) != 1) {
        side->next.is_present = false;
    }
    return ferror(side->file) == 0 || fail_file(err);
}

static bool start_reading(struct side *side, struct error *err)
{
    return (fseek(side->file, 0, SEEK_SET) == 0 || fail_file(err)) && advance(side, err);
}

static bool take_row(void *context, const struct value *values, struct error *err)
{
    struct side *side = context;
    const struct hashed *hashed = side->hashed;
    struct row_hash hash = row_hash(hashed->scan, values, hashed->query.seed, &side->scratch);
    return spill_add(hashed->comparison->spill, hashed->scan, &hash, values,
                     side->number == AT_SOURCE ? values : NULL, err);
}

static int compare_partitions(const void *a, const void *b)
{
    uint32_t first = ((const struct row_place *)a)->partition;
    uint32_t second = ((const struct row_place *)b)->partition;
    return (first > second) - (first < second);
}

static bool fetch(struct side *side, struct error *err)
{
    const struct scan *scan = side->hashed->scan;
    struct hash_query *query = &side->hashed->query;
    query->question = HASH_ROWS;
    query->wanted = side->number == AT_SOURCE ? scan->source->table
                                              : (struct table){.columns = scan->columns,
                                                               .column_count = scan->column_count};
    qsort(side->places, side->count, sizeof *side->places, compare_partitions);
    bool ok = true;
    for (size_t at = 0, end = 0; ok && at < side->count; at = end) {
        while (end < side->count && side->places[end].partition == side->places[at].partition) {
            end++;
        }
        query->places = side->places + at;
        query->place_count = end - at;
        ok = hashed_ask(side->hashed, side->number, take_row, side, err);
    }
    side->count = 0;
    return ok;
}

static bool take_surplus(struct side *side, struct error *err)
{
    side->places[side->count++] = side->next.place;
    return (side->count < FETCH_ROWS || fetch(side, err)) && advance(side, err);
}

static bool merge(struct side *source, struct side *target, struct error *err)
{
    const struct entry *ours = &source->next;
    const struct entry *theirs = &target->next;
    bool ok = start_reading(source, err) && start_reading(target, err);
    while (ok && (ours->is_present || theirs->is_present)) {
        if (!theirs->is_present || (ours->is_present && ours->hash < theirs->hash)) {
            ok = take_surplus(source, err);
        } else if (!ours->is_present || theirs->hash < ours->hash) {
            ok = take_surplus(target, err);
        } else {
            ok = advance(source, err) && advance(target, err);
        }
    }
    return ok && fetch(source, err) && fetch(target, err);
}

bool hashed_spill_rows(struct hashed *hashed, struct error *err)
{
    struct side sides[SIDE_COUNT];
    bool ok = true;
    for (int i = 0; i < SIDE_COUNT; i++) {
        sides[i] =
            (struct side){hashed, i, .places = mem_zeroed(FETCH_ROWS, sizeof(struct row_place))};
        sides[i].file = ok ? temporary_file_open_stream(err) : NULL;
        ok = sides[i].file != NULL;
    }
    hashed->query.question = HASH_PLACES;
    ok = ok && hashed_ask_both(hashed, take_entry, &sides[AT_SOURCE], &sides[AT_TARGET], err) &&
         merge(&sides[AT_SOURCE], &sides[AT_TARGET], err);
    for (int i = 0; i < SIDE_COUNT; i++) {
        if (sides[i].file != NULL) {
            (void)fclose(sides[i].file);
        }
        free(sides[i].places);
        buf_free(&sides[i].scratch);
    }
    return ok;
}
