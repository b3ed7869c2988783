/* A load delivers nothing. It leaves each table's rows in a file, for waiting_copies.c. */
#include "targets/receiver/state.h"

#include "base/clock.h"
#include "base/crash.h"
#include "base/invariant.h"

static bool has_rows(struct target *target, const char *table, bool *has, struct error *err)
{
    return target->db == NULL ||
           sql_query_bool(target->db, "SELECT count(*) FROM receiver_tables WHERE table_name = $1",
                          SQL_ARGS(sql_text(table)), has, err);
}

static bool list_tables(struct target *target, struct facts *facts, struct error *err)
{
    struct sql_rows *rows =
        sql_query(target->db,
                  "SELECT table_name FROM lockstep_copies WHERE table_name <> $1"
                  " UNION SELECT table_name FROM receiver_tables",
                  SQL_ARGS(sql_text(SCHEMA_COPY)), err);
    while (sql_rows_next(rows)) {
        facts_add(facts, (struct fact){"table", "", sql_rows_text(rows, 0), ""});
    }
    return sql_rows_end(rows);
}

static bool write_change(struct receiver *receiver, enum change_op op, const struct value *row,
                         struct error *err)
{
    struct receiver_copy *copy = &receiver->copy;
    row_json_write(copy->json, &(struct change){op, copy->table, .row = row}, &receiver->json);
    buf_add_char(&receiver->json, '\n');
    return (copy->spool.file != NULL || spool_create(&copy->spool, receiver->folder, NULL, err)) &&
           spool_write(&copy->spool, receiver->json.data, receiver->json.size, err);
}

static bool write_row(void *context, const struct value *values, struct error *err)
{
    struct receiver *receiver = context;
    receiver->copy.has_rows = true;
    return write_change(receiver, CHANGE_INSERT, values, err);
}

static bool read_epoch(struct target *target, int64_t *epoch, struct error *err)
{
    return sql_query_int(target->db, "SELECT copy_epoch FROM receiver_state", NULL, epoch, err);
}

static bool begin(struct target *target, const struct definition *table,
                  const struct url_scheme *source_scheme, bool replace, struct rows_sink *sink,
                  struct error *err)
{
    (void)source_scheme;
    struct receiver *receiver = receiver_of(target);
    receiver->copy.table = &table->table;
    receiver->copy.json = row_json_new(&table->table, &receiver->arena);
    *sink = (struct rows_sink){.context = receiver, .form = ROWS_VALUES, .row = write_row};
    bool has = false;
    return read_epoch(target, &receiver->copy.epoch, err) &&
           has_rows(target, target->copying, &has, err) &&
           (replace ? write_change(receiver, CHANGE_TRUNCATE, NULL, err)
                    : !has || error_set(err, ERROR_INPUT, "table %s has been sent rows already",
                                        target->copying));
}

static bool list_file(struct target *target, lsn_t lsn, struct error *err)
{
    struct spool *spool = &receiver_of(target)->copy.spool;
    INVARIANT(target->copying_queue != NULL);
    spool->is_kept = true;
    return sql_exec(target->db, "INSERT INTO receiver_copies VALUES ($1, $2, $3, $4, $5, $6)",
                    SQL_ARGS(sql_text(target->copying), sql_text(target->copying_queue),
                             sql_int(lsn), sql_int(clock_wall_us()), sql_text(spool->name),
                             sql_int(spool->size)),
                    err);
}

static bool store(struct target *target, lsn_t lsn, bool has_file, struct error *err)
{
    const struct receiver_copy *copy = &receiver_of(target)->copy;
    int64_t epoch = 0;
    return read_epoch(target, &epoch, err) &&
           (epoch == copy->epoch ||
            error_set(err, ERROR_FENCED, "another load or a failover has ended this copy")) &&
           target_store_copy(target, lsn, err) &&
           sql_exec(target->db, "DELETE FROM receiver_copies WHERE table_name = $1",
                    SQL_ARGS(sql_text(target->copying)), err) &&
           (!copy->has_rows || receiver_note_table(target, target->copying, err)) &&
           (!has_file || list_file(target, lsn, err));
}

/* A table that is left out for now is emptied by the copy that follows. */
static bool commit(struct target *target, lsn_t lsn, struct error *err)
{
    struct spool *spool = &receiver_of(target)->copy.spool;
    bool has_file = spool->file != NULL && lsn != COPY_PENDING;
    bool ok = (!has_file || (spool_sync(spool, err) && CRASH_POINT("receiver.copy_synced"))) &&
              stored_begin_alone(target, TARGET_COPIES, err) &&
              sql_finish(target->db, store(target, lsn, has_file, err), err);
    receiver_rollback(target);
    return ok;
}

const struct load_ops receiver_load_ops = {
    .has_rows = has_rows,
    .begin = begin,
    .commit = commit,
    .list_tables = list_tables,
};
