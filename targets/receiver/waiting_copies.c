/* A table's copy is delivered by the round of its queue that passes the copy's LSN. All that were
 * made at one LSN are one transaction, together with whatever else the round has at it. */
#include "targets/receiver/state.h"

#include "base/text.h"

#include <stdlib.h>

static bool is_in_round(const struct target *target, const char *queue)
{
    for (size_t i = 0; i < target->queue_count; i++) {
        if (text_equal(target->queues[i].name, queue)) {
            return true;
        }
    }
    return false;
}

bool waiting_copies_read(struct receiver *receiver, struct error *err)
{
    struct receiver_round *round = &receiver->round;
    struct arena *arena = &receiver->arena;
    struct sql_rows *rows = sql_query(receiver->base.db,
                                      "SELECT table_name, recvq, lsn, time_us, file, size"
                                      " FROM receiver_copies ORDER BY lsn, table_name",
                                      NULL, err);
    if (rows == NULL) {
        return false;
    }
    round->copies = arena_alloc(arena, sql_rows_count(rows) + 1, sizeof *round->copies);
    while (sql_rows_next(rows)) {
        round->copies[round->copy_count++] = (struct waiting_copy){
            .table = arena_strdup(arena, sql_rows_text(rows, 0)),
            .queue = arena_strdup(arena, sql_rows_text(rows, 1)),
            .lsn = sql_rows_int(rows, 2),
            .time_us = sql_rows_int(rows, 3),
            .file = arena_strdup(arena, sql_rows_text(rows, 4)),
            .size = sql_rows_int(rows, 5),
            .is_ours = is_in_round(&receiver->base, sql_rows_text(rows, 1)),
        };
    }
    return sql_rows_end(rows);
}

static bool add_changes(struct lines *lines, FILE *file, int64_t *size, struct error *err)
{
    char *line = NULL;
    size_t capacity = 0;
    bool ok = true;
    for (ssize_t length; ok && (length = getline(&line, &capacity, file)) > 0;) {
        ok = lines_add(lines, line, (size_t)length - 1, err);
        *size += length;
    }
    free(line);
    return ok;
}

static bool fail_unreadable(struct receiver *receiver, const struct waiting_copy *copy,
                            const char *path, struct error *err)
{
    bool is_listed = false;
    if (!sql_query_bool(receiver->base.db, "SELECT count(*) FROM receiver_copies WHERE file = $1",
                        SQL_ARGS(sql_text(copy->file)), &is_listed, err)) {
        return false;
    }
    if (!is_listed) {
        return error_set(err, ERROR_HELD, "a load has withdrawn the copy of table %s", copy->table);
    }
    error_record(err, ERROR_FAILED, "the copy of table %s in %s is missing or damaged", copy->table,
                 path);
    return error_hint(err, "to copy every table again, run: lockstep load %s --truncate",
                      receiver->base.group);
}

static bool add_copy(struct receiver *receiver, const struct waiting_copy *copy, struct error *err)
{
    const char *path = arena_format(&receiver->arena, "%s/%s", receiver->folder, copy->file);
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return fail_unreadable(receiver, copy, path, err);
    }
    int64_t size = 0;
    bool ok = lines_begin(&receiver->round.lines, copy->lsn, copy->time_us, err) &&
              add_changes(&receiver->round.lines, file, &size, err) &&
              (size == copy->size || fail_unreadable(receiver, copy, path, err));
    (void)fclose(file);
    return ok;
}

bool waiting_copies_pass(struct receiver *receiver, lsn_t lsn, struct error *err)
{
    struct receiver_round *round = &receiver->round;
    bool ok = true;
    while (ok && round->copies_passed < round->copy_count &&
           round->copies[round->copies_passed].lsn <= lsn) {
        const struct waiting_copy *copy = &round->copies[round->copies_passed++];
        ok = !copy->is_ours || add_copy(receiver, copy, err);
    }
    return ok;
}

/* It happens only to a table that has moved to another queue since its copy. */
bool waiting_copies_check_none(const struct receiver *receiver, const char *table,
                               struct error *err)
{
    for (size_t i = 0; i < receiver->round.copy_count; i++) {
        const struct waiting_copy *copy = &receiver->round.copies[i];
        if (!copy->is_ours && text_equal(copy->table, table)) {
            return error_set(err, ERROR_HELD, "queue %s has yet to deliver the copy of table %s",
                             copy->queue, table);
        }
    }
    return true;
}

bool waiting_copies_forget_passed(struct receiver *receiver, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < receiver->round.copies_passed; i++) {
        const struct waiting_copy *copy = &receiver->round.copies[i];
        ok = !copy->is_ours ||
             sql_exec(receiver->base.db, "DELETE FROM receiver_copies WHERE file = $1",
                      SQL_ARGS(sql_text(copy->file)), err);
    }
    return ok;
}
