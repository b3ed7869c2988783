/* A receiver is told of each schema change, at its place among the rows. None stops it. */
#include "targets/receiver/state.h"

#include "base/mem.h"
#include "message/json_write.h"
#include "targets/translation_replay.h"

/* The caller frees it. NULL if the changes around the statement leave the source's rows. */
static char *describe_unsent(const struct schema_change *change)
{
    if (change->refusal != NULL && change->refusal[0] != '\0' && change->effect_count == 0) {
        return mem_strdup(change->refusal);
    }
    for (size_t i = 0; i < change->effect_count; i++) {
        const struct schema_effect *effect = &change->effects[i];
        if (effect->kind == EFFECT_ROWS_NOT_SENT || translation_moves_rows(effect)) {
            return mem_format("a statement changed rows of table %s that were not sent: load that "
                              "table again",
                              effect->table);
        }
        if (translation_respells_values(change, effect)) {
            return mem_format("the values of type %s have changed, and were not sent",
                              effect->name);
        }
    }
    return NULL;
}

bool receiver_replay(struct target *target, const struct schema_change *change, struct error *err)
{
    struct receiver *receiver = receiver_of(target);
    struct buf *out = &receiver->json;
    if (target->diverged == NULL) {
        target->diverged = describe_unsent(change);
    }
    out->size = 0;
    json_write_change(out, &(struct change){CHANGE_SCHEMA, .schema = change});
    return lines_add(&receiver->round.lines, out->data, out->size, err);
}

bool receiver_follow_effect(struct target *target, const struct schema_effect *effect,
                            struct error *err)
{
    (void)err;
    struct receiver *receiver = receiver_of(target);
    struct receiver_round *round = &receiver->round;
    round->effects = mem_grow(round->effects, &round->effect_capacity, round->effect_count + 1,
                              sizeof *round->effects);
    round->effects[round->effect_count++] = (struct schema_effect){
        .kind = effect->kind,
        .table = arena_strdup(&receiver->arena, effect->table != NULL ? effect->table : ""),
        .new_name =
            arena_strdup(&receiver->arena, effect->new_name != NULL ? effect->new_name : ""),
    };
    return true;
}

bool receiver_store_effects(struct receiver *receiver, struct error *err)
{
    struct target *target = &receiver->base;
    bool ok = true;
    for (size_t i = 0; ok && i < receiver->round.effect_count; i++) {
        const struct schema_effect *effect = &receiver->round.effects[i];
        ok = stored_follow_effect(target, effect, err) &&
             (effect->kind != EFFECT_TABLE_RENAMED ||
              sql_exec(target->db,
                       "UPDATE OR REPLACE receiver_tables SET table_name = $2"
                       " WHERE table_name = $1",
                       SQL_ARGS(sql_text(effect->table), sql_text(effect->new_name)), err));
    }
    return ok;
}
