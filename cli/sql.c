#include "base/mem.h"
#include "cli/command.h"
#include "cli/grid.h"
#include "coordinator/store/query.h"
#include "message/json_write.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_table(const struct query_result *result)
{
    size_t columns = result->table.column_count;
    struct value *heading = mem_zeroed(columns + 1, sizeof(*heading));
    for (size_t i = 0; i < columns; i++) {
        const char *name = result->table.columns[i].name;
        heading[i] = (struct value){VALUE_TEXT, (uint32_t)strlen(name), .data = name};
    }
    grid_print(heading, columns, result->values, result->value_count);
    free(heading);
}

static void print_json(const struct query_result *result)
{
    struct buf row = {0};
    putchar('[');
    for (size_t at = 0; at < result->value_count && !ferror(stdout);
         at += result->table.column_count) {
        row.size = 0;
        json_write_values(&row, &result->table, &result->values[at]);
        printf("%s%s", at > 0 ? ",\n " : "", buf_text(&row));
    }
    puts("]");
    buf_free(&row);
}

static bool run(struct invocation *call, struct error *err)
{
    struct control *control = invocation_control(call, CONTROL_READ, err);
    if (!control) {
        return false;
    }
    struct query_result result = {0};
    bool ok = query_run(control, invocation_operand(call, 0), &result, err);
    if (ok) {
        (invocation_flag(call, "json") ? print_json : print_table)(&result);
    }
    query_result_free(&result);
    return ok || error_wrap(err, "query");
}

const struct command command_sql = {
    .name = "sql",
    .operands = "QUERY",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Run one read-only SQL statement on the control store",
    .details = "Tables: mcgparms, recvqueues, routes, settings, skips, mcgsync, mcgmon, applymon, "
               "mcgwait, exceptions, events, source_slots, source_tables and others.\n"
               "Views: latency_breakdown, sync_blame.\n"
               "To list the columns of one: SELECT * FROM applymon LIMIT 0\n\n"
               "The table rounds fractions to three places; --json keeps every digit.",
    .example = "lockstep sql \"SELECT recvq, apply_latency, largest_part FROM latency_breakdown\"",
    .options =
        (const struct command_option[]){{"json", NULL, "Print a JSON array of objects"}, {0}},
    .run = run,
};
