/* Reading a group's source state, and the writes that touch one row of it. */
#include "coordinator/store/source_state.h"

#include "base/text.h"
#include "coordinator/store/events.h"
#include "coordinator/store/statement.h"

#include <stdlib.h>
#include <string.h>

static const char *keep_text(struct source_state *state, const struct sql_rows *rows, size_t column)
{
    return arena_strdup(&state->arena, sql_rows_text(rows, column));
}

static bool read_slots(struct sql *db, const char *group, struct source_state *state,
                       struct error *err)
{
    struct sql_rows *rows =
        sql_query(db,
                  "SELECT name, made, floor_lsn, stopped, last_error, last_hint, warning,"
                  " held_bytes, stream_position, position_lsn, first_lsn"
                  " FROM source_slots WHERE mcgname = $1 ORDER BY name",
                  SQL_ARGS(sql_text(group)), err);
    state->slots = arena_alloc(&state->arena, sql_rows_count(rows), sizeof *state->slots);
    while (sql_rows_next(rows)) {
        state->slots[state->slot_count++] = (struct source_state_slot){
            .name = keep_text(state, rows, 0),
            .made = sql_rows_int(rows, 1) != 0,
            .floor_lsn = sql_rows_int(rows, 2),
            .stopped = sql_rows_int(rows, 3) != 0,
            .last_error = keep_text(state, rows, 4),
            .last_hint = keep_text(state, rows, 5),
            .warning = keep_text(state, rows, 6),
            .held_bytes = sql_rows_int(rows, 7),
            .position = keep_text(state, rows, 8),
            .position_lsn = sql_rows_int(rows, 9),
            .first_lsn = sql_rows_int(rows, 10),
        };
    }
    return sql_rows_end(rows);
}

static int compare_tables(const void *a, const void *b)
{
    return strcmp(((const struct source_state_table *)a)->name,
                  ((const struct source_state_table *)b)->name);
}

static bool read_tables(struct sql *db, const char *group, struct source_state *state,
                        struct error *err)
{
    struct sql_rows *rows =
        sql_query(db,
                  "SELECT table_name, loaded, fingerprint, diverged, copied FROM source_tables"
                  " WHERE mcgname = $1",
                  SQL_ARGS(sql_text(group)), err);
    if (!rows) {
        return false;
    }
    state->tables = arena_alloc(&state->arena, sql_rows_count(rows), sizeof *state->tables);
    while (sql_rows_next(rows)) {
        state->tables[state->table_count++] = (struct source_state_table){
            .name = keep_text(state, rows, 0),
            .loaded = sql_rows_int(rows, 1) != 0,
            .fingerprint = keep_text(state, rows, 2),
            .diverged = keep_text(state, rows, 3),
            .copied = sql_rows_int(rows, 4) != 0,
        };
    }
    sql_rows_free(rows);
    /* Sorted here, since the store's collation need not be the one that the search uses. */
    qsort(state->tables, state->table_count, sizeof *state->tables, compare_tables);
    return true;
}

/* After the tables, so that `routed_lsn` is not behind them. */
static bool read_group_row(struct sql *db, const char *group, struct source_state *state,
                           struct error *err)
{
    struct sql_rows *rows =
        sql_query(db,
                  "SELECT load_error, load_hint, load_stopped, replaces_rows, routed_lsn"
                  " FROM mcgparms WHERE mcgname = $1",
                  SQL_ARGS(sql_text(group)), err);
    if (sql_rows_next(rows)) {
        state->load_error = keep_text(state, rows, 0);
        state->load_hint = keep_text(state, rows, 1);
        state->load_stopped = sql_rows_int(rows, 2) != 0;
        state->replaces_rows = sql_rows_int(rows, 3) != 0;
        state->routed_lsn = sql_rows_int(rows, 4);
    }
    return sql_rows_end(rows);
}

bool source_state_read(struct control *control, const char *group, struct source_state *state,
                       struct error *err)
{
    struct sql *db = control_sql(control);
    source_state_free(state);
    return (read_slots(db, group, state, err) && read_tables(db, group, state, err) &&
            read_group_row(db, group, state, err)) ||
           error_wrap(err, "control store");
}

void source_state_free(struct source_state *state)
{
    arena_free(&state->arena);
    *state = (struct source_state){0};
}

const struct source_state_slot *source_state_slot(const struct source_state *state,
                                                  const char *name)
{
    for (size_t i = 0; i < state->slot_count; i++) {
        if (text_equal(state->slots[i].name, name)) {
            return &state->slots[i];
        }
    }
    return NULL;
}

const struct source_state_table *source_state_table(const struct source_state *state,
                                                    const char *name)
{
    const struct source_state_table key = {.name = name};
    return state->table_count == 0
               ? NULL
               : bsearch(&key, state->tables, state->table_count, sizeof key, compare_tables);
}

/* Unless it is NULL, `event` is recorded with the message of `cause`. */
static bool report(struct control *control, const char *group, const char *statement,
                   const struct sql_arg *args, const struct event *event, const struct error *cause,
                   struct error *err)
{
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    bool ok = sql_exec(control_sql(control), statement, args, err) &&
              (!event || event_add(control, event, err, "%s", cause->message));
    return control_finish(control, ok, false, err);
}

static struct sql_arg message_of(const struct error *cause)
{
    return sql_text(cause ? cause->message : NULL);
}

static struct sql_arg hint_of(const struct error *cause)
{
    return sql_text(cause && cause->hint[0] != '\0' ? cause->hint : NULL);
}

bool source_state_report_load(struct control *control, const char *group, const struct error *cause,
                              struct error *err)
{
    const struct event event = {.name = group, .kind = "load_failed", .recurs = true};
    bool stopped = cause && (cause->kind == ERROR_INPUT || cause->kind == ERROR_INCONSISTENT);
    return report(control, group,
                  "UPDATE mcgparms SET load_error = $2, load_hint = $3, load_stopped = $4"
                  " WHERE mcgname = $1",
                  SQL_ARGS(sql_text(group), message_of(cause), hint_of(cause), sql_int(stopped)),
                  cause ? &event : NULL, cause, err);
}

bool source_state_report_capture(struct control *control, const char *group, const char *slot,
                                 const struct error *cause, bool stopped, struct error *err)
{
    const struct event event = {.name = slot, .kind = "capture_stop", .recurs = true};
    return report(control, group,
                  "INSERT INTO source_slots (mcgname, name, last_error, last_hint, stopped)"
                  " VALUES ($1, $2, $3, $4, $5) ON CONFLICT (mcgname, name) DO UPDATE SET"
                  " last_error = excluded.last_error, last_hint = excluded.last_hint,"
                  " stopped = excluded.stopped",
                  SQL_ARGS(sql_text(group), sql_text(slot), message_of(cause), hint_of(cause),
                           sql_int(cause && stopped)),
                  cause && stopped ? &event : NULL, cause, err);
}

bool source_state_report_slot(struct control *control, const char *group, const char *slot,
                              int64_t held_bytes, const char *warning, struct error *err)
{
    return control_write_lazily(
        control, group,
        "UPDATE source_slots SET held_bytes = $3, warning = $4 WHERE mcgname = $1 AND name = $2",
        SQL_ARGS(sql_text(group), sql_text(slot), sql_int(held_bytes), sql_text(warning)), false,
        err);
}

bool source_state_put_identity(struct control *control, const char *group, const char *identity,
                               struct error *err)
{
    return sql_exec(control_sql(control),
                    "UPDATE mcgparms SET source_identity = $2 WHERE mcgname = $1",
                    SQL_ARGS(sql_text(group), sql_text(identity)), err);
}

bool source_state_put_table(struct control *control, const char *group,
                            const struct source_state_table *table, struct error *err)
{
    return sql_exec(control_sql(control),
                    "INSERT INTO source_tables"
                    " (mcgname, table_name, loaded, fingerprint, diverged, copied)"
                    " VALUES ($1, $2, $3, $4, $5, $6)"
                    " ON CONFLICT (mcgname, table_name) DO UPDATE SET"
                    " loaded = excluded.loaded, fingerprint = excluded.fingerprint,"
                    " diverged = excluded.diverged, copied = excluded.copied",
                    SQL_ARGS(sql_text(group), sql_text(table->name), sql_int(table->loaded),
                             sql_text(table->fingerprint), sql_text(table->diverged),
                             sql_int(table->copied)),
                    err);
}

bool source_state_delete_table(struct control *control, const char *group, const char *table,
                               struct error *err)
{
    return sql_exec(control_sql(control),
                    "DELETE FROM source_tables WHERE mcgname = $1 AND table_name = $2",
                    SQL_ARGS(sql_text(group), sql_text(table)), err);
}

bool source_state_put_slot(struct control *control, const char *group, const char *slot, bool made,
                           lsn_t floor_lsn, struct error *err)
{
    return sql_exec(control_sql(control),
                    "INSERT INTO source_slots (mcgname, name, made, floor_lsn)"
                    " VALUES ($1, $2, $3, $4) ON CONFLICT (mcgname, name) DO UPDATE SET"
                    " made = excluded.made, floor_lsn = excluded.floor_lsn, stopped = 0,"
                    " last_error = NULL, last_hint = NULL, warning = NULL, held_bytes = 0",
                    SQL_ARGS(sql_text(group), sql_text(slot), sql_int(made), sql_int(floor_lsn)),
                    err);
}

bool source_state_delete_slot(struct control *control, const char *group, const char *slot,
                              struct error *err)
{
    return sql_exec(control_sql(control),
                    "DELETE FROM source_slots WHERE mcgname = $1 AND name = $2",
                    SQL_ARGS(sql_text(group), sql_text(slot)), err);
}
