/* Runs the statements of mend_schema.h, as an applier would replay them. Each commits by itself,
 * and the next repair works out anew what a killed one has left to do. */
#include "ops/verify/state.h"

#include "base/log.h"
#include "base/mem.h"

bool verify_read_schemas(struct verify *verify, struct target *target, struct gap_schemas *schemas,
                         struct error *err)
{
    *schemas = (struct gap_schemas){.group = verify->group_state};
    return gap_schemas_read(schemas, verify->control, verify->source, target,
                            verify->options->timeout_ms, err);
}

static bool run(struct verify *verify, struct target *target, const struct round_queue *claims,
                const struct fact *statement, struct error *err)
{
    static const struct table table = {.name = SCHEMA_CHANGE_TABLE};
    static const struct schema_setting settings[] = {
        {"search_path", "pg_catalog"},
        {"standard_conforming_strings", "on"},
    };
    const struct schema_change schema = {
        .dialect = source_traits_by_identity(verify->group_state->source_identity).name,
        .statement = statement->value,
        .role = statement->name,
        .settings = settings,
        .setting_count = COUNT_OF(settings),
    };
    const struct change change = {.op = CHANGE_SCHEMA, .table = &table, .schema = &schema};
    size_t count = verify->group_state->queue_count;
    log_info("mending the schema: %s", schema_change_summary(&schema).text);
    bool ok = target_begin_round(target, claims, count, err) &&
              target_apply_all(target, &change, 1, err) &&
              target_commit_round(
                  target, arena_alloc(&verify->arena, count, sizeof(struct round_step)), err);
    target_rollback(target);
    return ok;
}

/* A statement that the target refuses is left to the comparison or the audit, which name the
 * difference. */
bool verify_alter_tables(struct verify *verify, struct target *target,
                         const struct round_queue *claims, mend_schema_step *step,
                         struct error *err)
{
    struct gap_schemas schemas;
    struct facts statements = {0};
    bool ok = verify_read_schemas(verify, target, &schemas, err);
    if (ok) {
        step(&schemas, &verify->claimed, &statements);
    }
    ok = ok && (statements.count == 0 || schema_guard_check(&verify->guard, err));
    for (size_t i = 0; ok && i < statements.count; i++) {
        ok = run(verify, target, claims, &statements.items[i], err);
        if (!ok && err->kind == ERROR_FAILED) {
            log_warning("%s", err->message);
            ok = true;
        }
    }
    facts_free(&statements);
    gap_schemas_free(&schemas);
    return ok;
}
