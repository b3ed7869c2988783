#include "audit/describe.h"
#include "base/text.h"
#include "targets/backend.h"
#include "targets/sequence_margin.h"
#include "targets/translation.h"

bool translation_is_from_other_kind(const struct target *target, const struct facts *facts)
{
    const struct fact *dialect = facts != NULL ? facts_find(facts, FACT_DIALECT, "", "") : NULL;
    return dialect != NULL && !text_equal(dialect->value, target->ops->scheme->name);
}

static void add_value(const struct promotion_request *request, const struct fact *identity,
                      const struct portable_schema *schema, struct sequence_values *values)
{
    const struct portable_table *table = portable_find(schema, identity->parent);
    const struct portable_column *column =
        table != NULL ? portable_find_column(table, identity->name) : NULL;
    struct sampled_sequence sampled;
    if (column != NULL && column->sequence != NULL &&
        sample_find_sequence(request->samples, identity->value, &sampled)) {
        int64_t used = sampled.last - (sampled.is_used == 0 && sampled.last > INT64_MIN);
        /* Near the end, the gap takes half of what is left. */
        int64_t room = (INT64_MAX - (used > 0 ? used : 0)) / 2;
        int64_t gap = request->has_old_samples ? sequence_margin(request, &sampled, 0)
                                               : request->sequence_gap;
        used += gap < room ? gap : room;
        values->items[values->count] =
            (struct sequence_value){.name = column->sequence, .last = used, .is_used = true};
        values->count += used > 0;
    }
}

/* The values depend on nothing that changes, so a repeat finds them reached. */
bool translation_carry_ids(struct target *target, const struct promotion_request *request,
                           struct error *err)
{
    const struct facts *facts = request->samples;
    if (!translation_is_from_other_kind(target, facts)) {
        return true;
    }
    struct portable_schema schema = {0};
    struct sequence_values values = {
        .items = arena_alloc(&schema.arena, facts->count, sizeof *values.items)};
    bool ok = sql_begin(target->db, SQL_READ, err) &&
              sql_finish(target->db, portable_read(target->db, &schema, err), err);
    for (size_t i = 0; ok && i < facts->count; i++) {
        if (text_equal(facts->items[i].kind, FACT_PORTABLE_IDENTITY)) {
            add_value(request, &facts->items[i], &schema, &values);
        }
    }
    size_t count = 0;
    ok = ok && target_carry_sequences(target, &values, false, &count, err);
    portable_free(&schema);
    return ok;
}
