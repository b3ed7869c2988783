/* Debezium's records, as kcat prints them. What holds the group is noted for `status`. */
#include "capture/put_input.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/invariant.h"
#include "base/log.h"
#include "input/kcat_read.h"

#include <stdlib.h>
#include <string.h>

/* A pipe has shown all its partitions once it is quiet, or has been kept up with for long. */
#define QUIET_MS 1000
#define BUSY_US (30 * US_PER_SECOND)

struct debezium_input {
    struct producer *producer;
    struct site_client site;
    const char *name;
    struct debezium_assembler *assembler;
    struct kcat_reader *reader;
    int64_t marked_us;
    lsn_t settled_lsn; /* Where the queues ended then. */
    bool is_fed;       /* Since the last time that it was idle. */
    bool has_noted;
    struct error noted;
};

/* A note also says that the group has no first load, so it stays until something is durable. */
static void note(struct debezium_input *input, const struct error *cause)
{
    bool is_empty = router_durable_lsn(producer_router(input->producer)) == LSN_NONE;
    if ((cause->kind == ERROR_NONE && is_empty) ||
        (input->has_noted && strcmp(cause->message, input->noted.message) == 0)) {
        return;
    }
    const struct note note = {NOTE_CAPTURE, producer_group(input->producer)->name, input->name,
                              .cause = cause->kind != ERROR_NONE ? cause : NULL};
    struct error trouble = {0};
    input->has_noted = site_client_note(input->site, &note, &trouble);
    input->noted = *cause;
    if (!input->has_noted) {
        log_warning("%s; status will not show what the input lacks", trouble.message);
    }
}

/* A busy pipe is nearly always inside some transaction, which is no news. */
static bool settle(struct debezium_input *input, bool is_quiet, struct error *err)
{
    struct debezium_assembler *assembler = input->assembler;
    lsn_t before = router_lowest_lsn(producer_router(input->producer));
    if (is_quiet) {
        debezium_assembler_mark(assembler);
    }
    if (!debezium_assembler_idle(assembler, err) ||
        !router_flush(producer_router(input->producer), err)) {
        return false;
    }
    debezium_assembler_mark(assembler);
    lsn_t after = router_lowest_lsn(producer_router(input->producer));
    bool is_stuck = is_quiet || (after == before && after == input->settled_lsn);
    const char *lack = is_stuck ? debezium_assembler_waits_for(assembler) : NULL;
    struct error cause = {0};
    if (lack) {
        error_record(&cause, ERROR_INPUT, "%s", lack);
    }
    note(input, &cause);
    input->settled_lsn = after;
    input->marked_us = clock_monotonic_us();
    input->is_fed = !is_quiet;
    return true;
}

static bool await(void *self, int fd, struct error *err)
{
    struct debezium_input *input = self;
    if (input->is_fed && !fd_is_readable(fd)) {
        if (!producer_idle(input->producer, fd, QUIET_MS, err)) {
            return false;
        }
        bool is_quiet = !fd_is_readable(fd);
        if ((is_quiet || clock_monotonic_us() - input->marked_us >= BUSY_US) &&
            !settle(input, is_quiet, err)) {
            return false;
        }
    }
    return producer_await_input(input->producer, fd, err);
}

static bool feed(void *self, const void *data, size_t size, struct error *err)
{
    struct debezium_input *input = self;
    input->is_fed = true;
    return kcat_reader_feed(input->reader, data, size, err);
}

static bool finish(void *self, struct error *err)
{
    struct debezium_input *input = self;
    return kcat_reader_finish(input->reader, err);
}

static int64_t close_input(void *self, const struct error *failure)
{
    struct debezium_input *input = self;
    int64_t skipped = debezium_assembler_skipped(input->assembler);
    lsn_t lsn = LSN_NONE;
    const char *refusal = debezium_assembler_refused(input->assembler, &lsn);
    struct error trouble = {0};
    if (refusal && !producer_report_refusal(input->producer, lsn, refusal, &trouble)) {
        log_warning("%s; run this put again, so that the group is marked as diverged",
                    trouble.message);
    }
    if (!failure || failure->kind == ERROR_INPUT) {
        note(input, failure ? failure : &(const struct error){0});
    }
    kcat_reader_free(input->reader);
    debezium_assembler_free(input->assembler);
    free(input);
    return skipped;
}

struct put_input put_input_debezium(struct producer *producer, struct site_client site,
                                    const struct put_options *options, struct table_set *tables)
{
    const struct debezium_options reading = {
        .after_lsn = router_lowest_lsn(producer_router(producer)),
        .awaits_idle = true,
    };
    struct change_sink sink = producer_sink(producer);
    struct error unused;
    struct debezium_input *input = mem_alloc(sizeof *input);
    *input = (struct debezium_input){
        .producer = producer,
        .site = site,
        .name = options->name,
        .assembler = debezium_assembler_new(&reading, tables, &sink, &unused),
        .marked_us = clock_monotonic_us(),
    };
    INVARIANT(input->assembler != NULL); /* Only a stored position can be refused. */
    input->reader = kcat_reader_new(input->assembler);
    if (reading.after_lsn == LSN_NONE) {
        note(input,
             &(const struct error){ERROR_INPUT, "the first load has not been read to its end", ""});
    }
    return (struct put_input){input, await, feed, finish, close_input};
}
