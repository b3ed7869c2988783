#include "tests/support/follower.h"

#include "base/buf.h"
#include "base/clock.h"
#include "targets/target.h"
#include "tests/support/scene.h"

#include <poll.h>

struct run {
    struct follower *follower;
    struct target *target;
    int64_t epoch;
    struct buf story;
    lsn_t goal;
    int64_t deadline_us;
    bool in_transaction;
    bool done;
};

static struct source *open_with(const char *url, const struct source_options *options)
{
    struct error err;
    struct url resolved;
    ASSERT_OK(url_resolve(url, NULL, &resolved, &err), err);
    struct source *source = source_open(&resolved, options, &err);
    ASSERT_OK(source, err);
    url_free(&resolved);
    return source;
}

struct source *follower_open(const char *url, const char *token)
{
    return open_with(url,
                     &(struct source_options){.group = token, .token = token, .timeout_ms = 30000});
}

struct source *follower_open_with_ddl(const char *url, const char *token)
{
    return open_with(url, &(struct source_options){.group = token,
                                                   .token = token,
                                                   .timeout_ms = 30000,
                                                   .target = SOURCE_TARGET_ALIKE,
                                                   .ddl = DDL_ON});
}

struct follower follower_start(const char *url, const char *token)
{
    return follower_start_at(follower_open(url, token));
}

struct follower follower_start_at(struct source *source)
{
    struct error err;
    struct definitions tables = {0};
    struct source_slot slot;
    ASSERT_OK(source_list_tables(source, &tables, &err), err);
    ASSERT_OK(source_track(source, &tables, &err), err);
    ASSERT_OK(source_create_slot(source, "main", NULL, &slot, &err), err);
    arena_free(&tables.arena);
    return (struct follower){.source = source, .slot = "main", .lsn = slot.confirmed_lsn};
}

/* Numbers and text read alike, whichever of the two a source sends. */
static void tell_values(struct buf *out, const struct table *table, const struct value *values)
{
    const char *separator = " (";
    for (size_t i = 0; values != NULL && i < table->column_count; i++) {
        const struct value *value = &values[i];
        if (value->kind == VALUE_ABSENT) {
            continue;
        }
        buf_add_format(out, "%s%s=", separator, table->columns[i].name);
        separator = " ";
        if (value->kind == VALUE_INT) {
            buf_add_format(out, "%" PRId64, value->integer);
        } else if (value->kind == VALUE_TEXT || value->kind == VALUE_DECIMAL) {
            buf_add(out, value->data, value->size);
        } else {
            buf_add_text(out, value->kind == VALUE_NULL ? "NULL" : "?");
        }
    }
    buf_add_text(out, values != NULL ? ")" : "");
}

static bool on_change(void *context, const struct change *change, struct error *err)
{
    struct run *run = context;
    buf_add_format(&run->story, "%s %s", change_op_name(change->op), change->table->name);
    tell_values(&run->story, change->table, change->key);
    tell_values(&run->story, change->table, change->row);
    buf_add_char(&run->story, '\n');
    bool begins = !run->in_transaction;
    run->in_transaction = true;
    return run->target == NULL || ((!begins || target_begin(run->target, "q", run->epoch, err)) &&
                                   target_apply_all(run->target, change, 1, err));
}

static bool on_commit(void *context, lsn_t lsn, int64_t time_us, struct error *err)
{
    (void)time_us;
    struct run *run = context;
    cr_assert(lsn >= run->follower->lsn + run->in_transaction);
    run->follower->lsn = lsn;
    if (!run->in_transaction) {
        return true;
    }
    run->in_transaction = false;
    run->follower->last_change_lsn = lsn;
    buf_add_text(&run->story, "commit\n");
    return run->target == NULL || target_commit(run->target, &(struct progress){0}, err);
}

static bool on_idle(void *context, int fd, int timeout_ms, struct error *err)
{
    struct run *run = context;
    struct follower *follower = run->follower;
    struct source_slot slot = {.confirmed_lsn = follower->lsn};
    if (follower->observer != NULL) {
        ASSERT_OK(source_read_slot(follower->observer, follower->slot, &slot, err), *err);
    }
    run->done = !run->in_transaction && slot.confirmed_lsn >= run->goal;
    if (run->done || clock_monotonic_us() > run->deadline_us) {
        return error_set(err, ERROR_TIMEOUT, "the stream did not reach LSN %" PRI_LSN, run->goal);
    }
    poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms);
    return true;
}

static lsn_t durable_lsn(void *context)
{
    return __atomic_load_n(&((struct run *)context)->follower->lsn, __ATOMIC_RELAXED);
}

static int64_t heartbeat_ms(void *context)
{
    (void)context;
    return 20;
}

static int64_t bulk_threshold_bytes(void *context)
{
    (void)context;
    return 0;
}

static struct target *open_target(const char *path, int64_t *epoch)
{
    struct error err;
    struct url url;
    ASSERT_OK(url_resolve(path, NULL, &url, &err), err);
    struct target *target =
        target_open(&url, &(struct target_options){.group = "g", .lock_timeout_ms = 30000}, &err);
    ASSERT_OK(target, err);
    struct progress progress = {0};
    ASSERT_OK(target_claim(target, "q", epoch, &progress, &err), err);
    progress_free(&progress);
    url_free(&url);
    return target;
}

bool follower_run(struct follower *follower, struct error *err)
{
    struct run run = {.follower = follower,
                      .deadline_us = clock_monotonic_us() + 60 * US_PER_SECOND};
    if (!source_current_lsn(follower->source, &run.goal, err)) {
        return false;
    }
    run.target = follower->target != NULL ? open_target(follower->target, &run.epoch) : NULL;
    const struct source_consumer consumer = {
        .sink = {&run, on_change, on_commit},
        .tables = table_set_new(),
        .idle = on_idle,
        .durable_lsn = durable_lsn,
        .heartbeat_ms = heartbeat_ms,
        .bulk_threshold_bytes = bulk_threshold_bytes,
        .context = &run,
        .after_lsn = follower->lsn,
        .queue_lsns = follower->queue_lsns,
        .queue_count = follower->queue_count,
        .is_shared = follower->is_shared,
    };
    cr_assert(!source_stream(follower->source, follower->slot, &consumer, err));
    follower->story = scene_format("%s", buf_text(&run.story));
    buf_free(&run.story);
    target_free(run.target);
    table_set_free(consumer.tables);
    return run.done;
}

const char *follower_catch_up(struct follower *follower)
{
    struct error err;
    bool ok = follower_run(follower, &err);
    cr_assert(ok, "%s, after:\n%s", err.message, follower->story);
    return follower->story;
}
