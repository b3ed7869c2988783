/* Every wrong row of a table is deleted before any right one is inserted, so a unique value that
 * has moved between rows is in nobody's way. A changed row takes along the values of columns that
 * only the target has. The connection is an applier's, which runs no triggers and checks no foreign
 * keys, so the order of tables does not matter. A crash before the commit leaves nothing changed.
 */
#include "ops/verify/state.h"

#include "base/mem.h"
#include "base/text.h"
#include "coordinator/failover_record.h"

#include <stdlib.h>
#include <string.h>

#define BATCH_CHANGES 4096
#define BATCH_BYTES (2 * MEBIBYTE)

struct repair_writer {
    struct target *target;
    struct table_set *tables;
    const struct scan *scan;
    const struct table *table; /* Of the changes being made. */
    enum change_op op;
    struct change *changes;
    size_t count;
    size_t bytes;
    struct arena arena;
};

static bool flush(struct repair_writer *writer, struct error *err)
{
    bool ok =
        writer->count == 0 || target_apply_all(writer->target, writer->changes, writer->count, err);
    writer->count = 0;
    writer->bytes = 0;
    arena_reset(&writer->arena);
    return ok;
}

/* A row is deleted by all its values, since the target need not have the source's key. */
static bool add_change(struct repair_writer *writer, const struct spill_difference *difference,
                       struct error *err)
{
    const struct scan *scan = writer->scan;
    size_t width = scan->source->table.column_count;
    struct value *values = arena_alloc(&writer->arena, scan->column_count, sizeof *values);
    struct change *change = &writer->changes[writer->count++];
    *change = (struct change){.op = writer->op, .table = writer->table};
    if (writer->op == CHANGE_DELETE) {
        memcpy(values, difference->found, width * sizeof *values);
        change->key = values;
    } else {
        memcpy(values, difference->found, scan->column_count * sizeof *values);
        memcpy(values, difference->given, width * sizeof *values);
        change->row = values;
    }
    writer->bytes += row_keep(values, scan->column_count, &writer->arena);
    return (writer->count < BATCH_CHANGES && writer->bytes < BATCH_BYTES) || flush(writer, err);
}

static bool add_changes(void *context, const struct spill_difference *difference, struct error *err)
{
    struct repair_writer *writer = context;
    bool ok = true;
    if (difference->kind != (writer->op == CHANGE_DELETE ? VERIFY_MISSING : VERIFY_EXTRA)) {
        for (int64_t i = 0; ok && i < difference->count; i++) {
            ok = add_change(writer, difference, err);
        }
    }
    return ok;
}

/* The source's values go with the source's types, to be converted as apply would. */
static const struct table *table_for(struct repair_writer *writer)
{
    const struct scan *scan = writer->scan;
    const struct table *source = &scan->source->table;
    struct column *columns = arena_alloc(&writer->arena, scan->column_count, sizeof *columns);
    for (size_t i = 0; i < scan->column_count; i++) {
        bool is_given = writer->op == CHANGE_INSERT && i < source->column_count;
        columns[i] = is_given ? source->columns[i] : scan->columns[i];
    }
    struct table table = {
        .name = source->name, .columns = columns, .column_count = scan->column_count};
    return table_set_intern(writer->tables, &table);
}

static bool repair_table(struct repair_writer *writer, struct spill *spill, size_t index,
                         struct error *err)
{
    static const enum change_op ops[] = {CHANGE_DELETE, CHANGE_INSERT};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(ops); i++) {
        writer->op = ops[i];
        writer->table = table_for(writer);
        ok = spill_visit(spill, index, writer->scan, -1, add_changes, writer, err) &&
             flush(writer, err);
    }
    return ok;
}

static bool is_claimed(const struct subject *subject, const struct round_queue *claims,
                       size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (text_equal(subject->result->queue, claims[i].name)) {
            return true;
        }
    }
    return false;
}

static bool write_round(struct verify *verify, lsn_t lsn, struct target *target,
                        const struct round_queue *claims, size_t count, struct error *err)
{
    struct repair_writer writer = {
        .target = target,
        .tables = verify->written,
        .changes = mem_zeroed(BATCH_CHANGES, sizeof *writer.changes),
    };
    bool ok = target_begin_round(target, claims, count, err);
    if (ok) {
        target_admit_old_rows(target);
    }
    for (size_t i = 0; ok && i < verify->subject_count; i++) {
        const struct subject *subject = &verify->subjects[i];
        writer.scan = subject->scan;
        if (writer.scan != NULL && is_claimed(subject, claims, count)) {
            ok = repair_table(&writer, verify->spill, i, err);
        }
    }
    struct round_step *steps = arena_alloc(&verify->arena, count, sizeof *steps);
    for (size_t i = 0; i < count; i++) {
        steps[i].progress = (struct progress){.watermark = lsn, .highest_lsn = lsn};
    }
    ok = ok && target_commit_round(target, steps, err);
    if (!ok) {
        target_rollback(target);
        bool refused = err->kind == ERROR_FAILED || err->kind == ERROR_INPUT;
        error_record_hint(err, "%srun verify --repair again",
                          refused ? "make the target accept the source's rows, then " : "");
        err->kind = refused ? ERROR_INCONSISTENT : err->kind;
    }
    free(writer.changes);
    arena_free(&writer.arena);
    return ok;
}

bool verify_write_repairs(struct verify *verify, const struct round *round, struct target *target,
                          const struct round_queue *claims, size_t count, struct error *err)
{
    int64_t *marks = arena_alloc(&verify->arena, count, sizeof *marks);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = verify_record(verify, round, claims[i].name, &marks[i], err);
    }
    ok = ok && write_round(verify, round->lsn, target, claims, count, err) &&
         failover_record_count_rewrite(verify->control, target, verify->options->group, err);
    for (size_t i = 0; ok && i < count; i++) {
        ok = verify_confirm(verify, round, claims[i].name, marks[i], err);
    }
    return ok || error_wrap(err, "repairing the target");
}
