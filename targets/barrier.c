/* The part of a barrier's round that is the same at every target. */
#include "message/statement_secrets.h"
#include "targets/backend.h"
#include "targets/ignored_columns.h"

static bool follow_effects(struct target *target, const struct schema_effect *effects, size_t count,
                           struct error *err)
{
    bool ok = target_flush(target, err);
    for (size_t i = 0; ok && i < count; i++) {
        ok = target->ops->progress->follow_effect(target, &effects[i], err);
    }
    return ok;
}

bool target_begin_barrier(struct target *target, lsn_t lsn, struct error *err)
{
    const struct schema_effect anew = {EFFECT_TABLE_CREATED, .table = SCHEMA_COPY};
    target->barrier_lsn = lsn;
    return target->ops->replay == NULL || follow_effects(target, &anew, 1, err);
}

static bool replay(struct target *target, const struct schema_change *change, struct error *err)
{
    if (change->refusal != NULL && change->refusal[0] != '\0' && !target->ops->traits.is_receiver) {
        return error_set(err, ERROR_FAILED, "%s", change->refusal);
    }
    if (target->ops->replay == NULL) {
        return error_set(err, ERROR_INPUT, "a %s target cannot replay schema changes",
                         target->ops->traits.name);
    }
    return target_check_values_kept(target, change, err) &&
           target->ops->replay(target, change, err) && target_relax_replayed(target, change, err);
}

bool target_replay(struct target *target, const struct schema_change *change, struct error *err)
{
    if (replay(target, change, err) &&
        (target->barrier_lsn == LSN_NONE ||
         follow_effects(target, change->effects, change->effect_count, err))) {
        return true;
    }
    /* So that a failover and a stopped queue end with the same exit code whatever the cause. */
    if (err->kind == ERROR_INPUT || err->kind == ERROR_INCONSISTENT) {
        err->kind = ERROR_FAILED;
    }
    if (change->statement != NULL) {
        statement_mask_secrets(change->statement, err->message);
    }
    return error_wrap(err, "replaying %s", schema_change_summary(change).text);
}
