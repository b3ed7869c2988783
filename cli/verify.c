#include "ops/verify/verify.h"
#include "base/lsn_text.h"
#include "cli/command.h"
#include "cli/print.h"
#include "coordinator/schema_audit.h"
#include "ops/common/document.h"

#include <stdio.h>

enum {
    DEFAULT_TIMEOUT_MS = 60000
};

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static void print_listing(const struct verify_table *table)
{
    int64_t unlisted = verify_difference_count(table);
    for (size_t i = 0; i < table->listed_count; i++) {
        const struct verify_difference *row = &table->listed[i];
        struct buf line = {0};
        for (size_t k = 0; k < row->column_count; k++) {
            buf_add_format(&line, "%s%s", k == 0 ? "  in " : ", ", row->columns[k]);
        }
        if (row->count > 1) {
            buf_add_format(&line, "  %" PRId64 " times", row->count);
        }
        print_line("  %-7s  %s%s", verify_kind_name(row->kind), row->key, buf_text(&line));
        buf_free(&line);
        unlisted -= row->count;
    }
    if (unlisted > 0) {
        printf("  and %" PRId64 " more; at most %d are listed for a table\n", unlisted,
               VERIFY_MAX_LISTED);
    }
}

static void print_table(const struct verify_table *table)
{
    if (table->listed_count > 0) {
        print_line("table %s: %s%" PRId64 " missing, %" PRId64 " extra, %" PRId64 " changed",
                   table->name, table->repaired ? "repaired " : "", table->counts[VERIFY_MISSING],
                   table->counts[VERIFY_EXTRA], table->counts[VERIFY_CHANGED]);
        print_listing(table);
    }
    if (table->problem != NULL) {
        print_line("table %s: %s%s", table->name,
                   table->listed_count > 0 ? "" : "not compared: ", table->problem);
        print_line("  fix: %s", table->fix);
    }
}

static bool is_equal(const struct verify_report *report)
{
    return verify_unequal_count(report) == 0 && report->schema.count == 0;
}

static void print_labelled(const char *what, const char *reason)
{
    if (reason != NULL) {
        print_line("%s: %s", what, reason);
    }
}

static void print_report(const char *group, const struct verify_report *report)
{
    int64_t rows = 0;
    for (size_t i = 0; i < report->table_count; i++) {
        print_table(&report->tables[i]);
        rows += report->tables[i].source_rows;
    }
    for (size_t i = 0; i < report->schema.count; i++) {
        print_labelled("schema", report->schema.items[i].value);
    }
    for (size_t i = 0; i < report->resumed_count; i++) {
        printf("queue %s was stopped, and resumes from LSN %s\n", report->resumed[i],
               lsn_text(report->repair_lsn).text);
    }
    print_labelled("mended a gap", report->gap);
    printf("group %s: %s at LSN %s", group, is_equal(report) ? "equal" : "not equal",
           lsn_text(lsn_max(report->lsn, report->repair_lsn)).text);
    printf("%s; %zu table%s, %" PRId64 " row%s, %.1f s\n",
           report->repair_lsn != LSN_NONE ? " after the repair" : "", report->table_count,
           plural((int64_t)report->table_count), rows, plural(rows), report->seconds);
    print_labelled("no longer diverged", report->cleared);
    print_labelled("still diverged", report->diverged);
}

static json_t *difference_json(const struct verify_difference *row)
{
    json_t *columns = json_array();
    for (size_t i = 0; i < row->column_count; i++) {
        json_array_append_new(columns, document_text(row->columns[i]));
    }
    json_t *key = json_loads(row->key, JSON_ALLOW_NUL, NULL);
    return json_pack("{ss so so sI}", "kind", verify_kind_name(row->kind), "key",
                     key != NULL ? key : document_text(row->key), "columns", columns, "count",
                     (json_int_t)row->count);
}

static json_t *table_json(const struct verify_table *table)
{
    json_t *differences = json_array();
    for (size_t i = 0; i < table->listed_count; i++) {
        json_array_append_new(differences, difference_json(&table->listed[i]));
    }
    json_t *object =
        json_pack("{so so sb sb so so sI sI}", "name", document_text(table->name), "queue",
                  document_text(table->queue), "equal", verify_table_is_equal(table), "repaired",
                  table->repaired, "problem", document_text(table->problem), "fix",
                  document_text(table->fix), "source_rows", (json_int_t)table->source_rows,
                  "target_rows", (json_int_t)table->target_rows);
    for (enum verify_kind kind = VERIFY_MISSING; kind < VERIFY_KIND_COUNT; kind++) {
        json_object_set_new(object, verify_kind_name(kind), json_integer(table->counts[kind]));
    }
    json_object_set_new(object, "differences", differences);
    return object;
}

static json_t *schema_json(const struct facts *differences)
{
    json_t *list = json_array();
    for (size_t i = 0; i < differences->count; i++) {
        const struct fact *item = &differences->items[i];
        json_array_append_new(list, json_pack("{so so so}", "kind", document_text(item->parent),
                                              "name", document_text(item->name), "problem",
                                              document_text(item->value)));
    }
    return list;
}

static json_t *optional_lsn(lsn_t lsn)
{
    return lsn != LSN_NONE ? document_lsn(lsn) : json_null();
}

static json_t *report_json(const char *group, const struct verify_report *report)
{
    json_t *tables = json_array();
    for (size_t i = 0; i < report->table_count; i++) {
        json_array_append_new(tables, table_json(&report->tables[i]));
    }
    json_t *resumed = json_array();
    for (size_t i = 0; i < report->resumed_count; i++) {
        json_array_append_new(resumed, document_text(report->resumed[i]));
    }
    return json_pack("{so sb so so so so so so si so so so so}", "group", document_text(group),
                     "equal", is_equal(report), "lsn", document_lsn(report->lsn), "repair_lsn",
                     optional_lsn(report->repair_lsn), "failover_lsn",
                     optional_lsn(report->failover_lsn), "resumed", resumed, "cleared",
                     document_text(report->cleared), "diverged", document_text(report->diverged),
                     "listing_limit", VERIFY_MAX_LISTED, "seconds",
                     document_seconds(report->seconds), "tables", tables, "schema",
                     schema_json(&report->schema), "gap", document_text(report->gap));
}

static bool check_equal(const struct verify_options *options, const struct verify_report *report,
                        struct error *err)
{
    size_t count = verify_unequal_count(report);
    if (is_equal(report)) {
        return true;
    }
    if (count == 0) {
        error_record(err, ERROR_INCONSISTENT,
                     "group %s: the rows are equal, but the schemas differ", options->group);
        return error_hint(err, SCHEMA_AUDIT_ADVICE);
    }
    error_record(err, ERROR_INCONSISTENT, "group %s: %zu of %zu table%s %s not shown to be equal",
                 options->group, count, report->table_count, plural((int64_t)report->table_count),
                 count == 1 ? "is" : "are");
    if (report->failover_lsn != LSN_NONE) {
        return error_hint(err,
                          "the group failed over at LSN %s, so what was stranded, or "
                          "written on either side since, counts as a difference",
                          lsn_text(report->failover_lsn).text);
    }
    for (size_t i = 0; i < report->table_count; i++) {
        if (report->tables[i].problem != NULL) {
            return error_hint(err, "%s", report->tables[i].fix);
        }
    }
    return error_hint(err, "to repair the target, run: lockstep verify %s --repair",
                      options->group);
}

static bool parse_options(struct invocation *call, struct arena *arena,
                          struct verify_options *options, struct error *err)
{
    return invocation_tables(call, arena, &options->tables, err) &&
           invocation_seconds(call, "timeout", &options->timeout_ms, err);
}

static bool run(struct invocation *call, struct error *err)
{
    struct verify_options options = {
        .group = invocation_operand(call, 0),
        .repair = invocation_flag(call, "repair"),
        .timeout_ms = DEFAULT_TIMEOUT_MS,
    };
    struct verify_report report = {0};
    struct control *control = parse_options(call, &report.arena, &options, err)
                                  ? invocation_control(call, CONTROL_WRITE, err)
                                  : NULL;
    bool ok = control != NULL && verify_run(control, &options, &report, err);
    if (ok && invocation_flag(call, "json")) {
        document_print(report_json(options.group, &report), true);
    } else if (ok) {
        print_report(options.group, &report);
    }
    (void)fflush(stdout);
    ok = ok && check_equal(&options, &report, err);
    facts_free(&report.schema);
    arena_free(&report.arena);
    return ok;
}

const struct command command_verify = {
    .name = "verify",
    .operands = "GROUP",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Compare source and target at one LSN, and optionally repair the target",
    .details =
        "The source may take writes meanwhile, and the group must be running. It lists the\n"
        "rows and schema objects that differ, marks the group, and exits 3. Finding every\n"
        "table equal clears the diverged mark.\n"
        "--repair also resumes a queue that a conflict has stopped, and mends the gap after a\n"
        "lost slot, an upgrade or a restore. It is safe to kill.",
    .example = "lockstep verify bank --repair",
    .options =
        (const struct command_option[]){
            {"repair", NULL, "Make the target's rows equal to the source's"},
            {"tables", "A,B", "Only these tables, by name or glob"},
            {"json", NULL, "Print the report as JSON"},
            {"timeout", "SECONDS", "How long to wait for the target to catch up (default: 60)"},
            {0},
        },
    .run = run,
};
