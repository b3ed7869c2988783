#include "sources/postgres/intake.h"

#include "base/lsn_text.h"
#include "sources/postgres/catalog.h"
#include "sources/postgres/slots.h"

static bool spell_type(void *context, uint32_t oid, int32_t modifier, char **name,
                       struct error *err)
{
    const struct intake *intake = context;
    return sql_query_text(intake->source->db,
                          "SELECT " PG_TYPE_NAME("$1::int8::oid", "$2::int8::int4"),
                          SQL_ARGS(sql_int(oid), sql_int(modifier)), name, err);
}

void intake_note_progress(struct intake *intake, lsn_t lsn, int64_t time_us)
{
    if (lsn >= intake->fed_lsn && lsn >= intake->heartbeat_lsn) {
        intake->heartbeat_lsn = lsn;
        intake->heartbeat_time_us = time_us;
    }
}

static bool deliver_commit(struct intake *intake, lsn_t lsn, int64_t time_us, struct error *err)
{
    if (!standby_wait_for(&intake->standbys, lsn, err)) {
        return false;
    }
    intake->fed_lsn = lsn;
    intake->has_changes = false;
    intake->heartbeat_lsn = LSN_NONE;
    return intake->consumer->sink.commit(intake->consumer->sink.context, lsn, time_us, err);
}

bool intake_send_heartbeat(struct intake *intake, struct error *err)
{
    return deliver_commit(intake, intake->heartbeat_lsn, intake->heartbeat_time_us, err);
}

static bool deliver_change(void *context, const struct change *change, struct error *err)
{
    struct intake *intake = context;
    /* Waiting here leaves the consumer between transactions, where it can answer commands. */
    if (!intake->has_changes &&
        !standby_wait_for(&intake->standbys, pgoutput_commit_start(intake->parser) + 1, err)) {
        return false;
    }
    intake->has_changes = true;
    struct change converted = *change;
    return money_read_change(&intake->money, intake->source->db, &converted, err) &&
           intake->consumer->sink.change(intake->consumer->sink.context, &converted, err);
}

/* Only history_check_commit has a use for a transaction that the queues already hold. */
static bool is_repeated(const struct intake *intake)
{
    return pgoutput_commit_start(intake->parser) < intake->resumed_lsn;
}

static bool take_change(void *context, const struct change *change, struct error *err)
{
    struct intake *intake = context;
    return is_repeated(intake) || log_reader_take_change(&intake->ddl, change, err);
}

static bool take_record(void *context, const struct value *row, size_t count, struct error *err)
{
    struct intake *intake = context;
    intake->omissions.is_current &= intake->omissions_lsn == pgoutput_commit_start(intake->parser);
    intake->omissions_lsn = pgoutput_commit_start(intake->parser);
    return is_repeated(intake) || log_reader_take_record(&intake->ddl, row, count, err);
}

/* The server describes a table again after any change to it. */
static bool omits(void *context, uint32_t oid, const char *column, bool *omitted, struct error *err)
{
    struct intake *intake = context;
    if (column == NULL && intake->consumer->doubt_columns != NULL) {
        intake->consumer->doubt_columns(intake->consumer->context);
    }
    bool ok = omissions_read(&intake->omissions, intake->source, err);
    *omitted = ok && omissions_have(&intake->omissions, oid, column);
    return ok;
}

static bool finish_records(struct intake *intake, struct error *err)
{
    bool is_withheld = intake->ddl.withheld != NULL;
    return log_reader_finish(&intake->ddl, err) ||
           (is_withheld &&
            error_hint(
                err,
                "give that table a primary key or add it to ignore_tables, repeat the schema "
                "changes since then at the target, and run: lockstep verify %s --repair",
                intake->source->group));
}

static bool take_commit(void *context, lsn_t lsn, int64_t time_us, struct error *err)
{
    struct intake *intake = context;
    if (!finish_records(intake, err) ||
        !history_check_commit(&intake->history, pgoutput_commit_start(intake->parser), time_us,
                              err)) {
        return false;
    }
    /* Before version 15 the server also sends the transactions that touch none of our tables. */
    if (!intake->has_changes) {
        intake_note_progress(intake, lsn, time_us);
        return true;
    }
    if (lsn <= intake->fed_lsn) {
        return error_set(err, ERROR_FAILED,
                         "the source sent the transaction at LSN %s after LSN %s",
                         lsn_text(lsn).text, lsn_text(intake->fed_lsn).text);
    }
    return deliver_commit(intake, lsn, time_us, err);
}

static bool advise_repair(const struct pg_source *source, struct error *err)
{
    return error_hint(err, "compare and repair the target with: lockstep verify %s --repair",
                      source->group);
}

bool intake_check_slot(const struct intake *intake, struct source_slot *slot, struct error *err)
{
    struct pg_source *source = intake->source;
    if (!pg_source_read_slot(&source->base, intake->name, slot, err)) {
        return false;
    }
    if (!slot->exists) {
        error_record(err, ERROR_INCONSISTENT,
                     "slot %s is lost: it was dropped, or the source has removed WAL that it needs",
                     intake->slot.text);
        return advise_repair(source, err);
    }
    if (slot->confirmed_lsn > intake->fed_lsn) {
        error_record(err, ERROR_INCONSISTENT,
                     "slot %s has moved to LSN %s, past the queues at LSN %s"
                     ", and the changes between are lost",
                     intake->slot.text, lsn_text(slot->confirmed_lsn).text,
                     lsn_text(intake->fed_lsn).text);
        return advise_repair(source, err);
    }
    return true;
}

bool intake_begin(struct intake *intake, struct pg_source *source, const char *name,
                  const struct source_consumer *consumer, struct error *err)
{
    struct change_sink sink = {intake, take_change, take_commit};
    struct pgoutput_types types = {intake, spell_type};
    *intake = (struct intake){
        .source = source,
        .name = name,
        .slot = pg_source_slot_name(source, name),
        .consumer = consumer,
        .standbys = {.source = source, .consumer = consumer},
        .parser = pgoutput_new(&sink, consumer->tables, &types),
        .ddl = {.sink = {.context = intake, .change = deliver_change}, .tables = consumer->tables},
        .fed_lsn = consumer->after_lsn,
    };
    pgoutput_set_filter(intake->parser,
                        &(struct pgoutput_filter){intake, source->publication.text, omits,
                                                  take_record, source->group});
    /* Standbys that are away are found before the consumer takes the stream for a working one. */
    return history_read(source, consumer, &intake->history, err) &&
           standby_wait_for(&intake->standbys, LSN_NONE + 1, err) &&
           omissions_read(&intake->omissions, source, err);
}

void intake_end(struct intake *intake)
{
    pgoutput_free(intake->parser);
    log_reader_free(&intake->ddl);
    omissions_free(&intake->omissions);
    arena_free(&intake->money.arena);
}
