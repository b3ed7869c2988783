/* What a verification leaves in the control store, so that status and failover know of it. */
#include "ops/verify/state.h"

#include "base/text.h"
#include "capture/schema_facts.h"
#include "coordinator/failover_record.h"
#include "coordinator/schema_audit.h"
#include "coordinator/store/differences.h"
#include "coordinator/store/source_facts.h"
#include "ops/common/live_audit.h"

#include <string.h>

/* With --tables, only those and their parts are. */
static bool is_asked_for(const struct verify *verify, const struct fact *difference)
{
    bool is_asked = verify->options->tables.count == 0;
    for (size_t i = 0; !is_asked && i < verify->report->table_count; i++) {
        const char *table = verify->report->tables[i].name;
        is_asked = text_starts_with(difference->name, table) &&
                   strchr(".", difference->name[strlen(table)]) != NULL;
    }
    return is_asked;
}

bool verify_store_schema(struct verify *verify, struct error *err)
{
    struct schema_facts known = {0};
    bool ok = !schema_audit_applies(verify->group_state) ||
              schema_facts_update(&known, site_client_of(verify->control), verify->source,
                                  verify->group_state->name, verify->options->timeout_ms, err);
    schema_facts_forget(&known);
    return ok;
}

bool verify_audit_schema(struct verify *verify, struct error *err)
{
    struct facts found = {0};
    bool ok = live_audit(verify->control, verify->group_state, NULL, LIVE_AUDIT_MAY_LAG,
                         verify->options->timeout_ms, &found, err);
    for (size_t i = 0; i < found.count; i++) {
        if (is_asked_for(verify, &found.items[i])) {
            facts_add(&verify->report->schema, found.items[i]);
        }
    }
    facts_free(&found);
    return ok;
}

static const char *mark_for(struct verify *verify, const struct verify_table *table)
{
    if (verify_table_is_equal(table)) {
        return NULL;
    }
    return arena_format(
        &verify->arena,
        "verify found rows that differ in table %s; repair them with: lockstep verify "
        "%s --repair",
        table->name, verify->group_state->name);
}

/* After a failover the target is the application's, and is expected to differ. */
bool verify_mark_tables(struct verify *verify, struct error *err)
{
    const struct verify_report *report = verify->report;
    struct fact *marks = arena_alloc(&verify->arena, report->table_count, sizeof *marks);
    size_t count = 0;
    for (size_t i = 0; report->failover_lsn == LSN_NONE && i < report->table_count; i++) {
        const struct verify_table *table = &report->tables[i];
        if (table->problem == NULL || verify_difference_count(table) > 0) {
            marks[count++] =
                (struct fact){FACT_DIFFERENCE, MARK_ROWS, table->name, mark_for(verify, table)};
        }
    }
    const char *group = verify->group_state->name;
    bool ok = count == 0 ||
              source_facts_write(verify->control, group,
                                 &(struct facts_change){.items = marks, .count = count}, err);
    if (ok && verify->group_state->phase == GROUP_OPEN) {
        failover_record_report(verify->control, group);
    }
    return ok;
}
