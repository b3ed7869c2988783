/* Runs the statements of mend_schema.h, as an applier would replay them. Each commits by itself,
 * and the next repair works out anew what a killed one has left to do. */
#include "ops/verify/state.h"

#include "audit/describe.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "capture/schema_facts.h"
#include "coordinator/store/source_facts.h"
#include "targets/reading.h"

static bool is_postgres(const struct facts *description)
{
    const struct fact *dialect = facts_find(description, FACT_DIALECT, "", "");
    return dialect != NULL && text_equal(dialect->value, "postgresql");
}

void verify_free_schemas(struct mend_schemas *schemas)
{
    facts_free(&schemas->source);
    facts_free(&schemas->target);
    facts_free(&schemas->earlier);
    *schemas = (struct mend_schemas){0};
}

bool verify_read_schemas(struct verify *verify, struct target *target, struct mend_schemas *schemas,
                         struct error *err)
{
    const char *const kinds[] = {"table",      audit_former_kind("table"),
                                 "column",     audit_former_kind("column"),
                                 "constraint", "index"};
    int timeout_ms = verify->options->timeout_ms;
    bool is_logged = false;
    *schemas = (struct mend_schemas){.group = verify->group_state};
    bool ok = schema_facts_is_logged(verify->source, &is_logged, err) &&
              source_describe(verify->source, timeout_ms, &schemas->source, err) &&
              target_describe(target, timeout_ms, &schemas->target, err) &&
              source_facts_read(verify->control, verify->options->group, kinds, COUNT_OF(kinds),
                                &schemas->earlier, err);
    schemas->is_alterable =
        is_logged && is_postgres(&schemas->source) && is_postgres(&schemas->target);
    return ok;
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
    struct mend_schemas schemas;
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
    verify_free_schemas(&schemas);
    return ok;
}
