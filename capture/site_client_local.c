/* The standby site as a process that reaches the control store sees it. `self` is the control. */
#include "capture/empty.h"
#include "capture/site_client_backend.h"
#include "coordinator/failover_record.h"
#include "coordinator/schema_audit.h"
#include "coordinator/source_promotion.h"
#include "coordinator/store/barrier_tables.h"
#include "coordinator/store/column_orders.h"
#include "coordinator/store/column_versions.h"
#include "coordinator/store/feeds.h"
#include "coordinator/store/generation.h"
#include "coordinator/store/group_state.h"
#include "coordinator/store/publish.h"
#include "coordinator/stores.h"

static void *open_again(void *control, struct error *err)
{
    return control_open_again(control, err);
}

static void close_again(void *control)
{
    control_free(control);
}

static bool read_group(void *control, const char *name, struct group_state **group,
                       struct source_state *state, struct error *err)
{
    if (*group == NULL) {
        *group = group_state_load(control, name, err);
    } else if (!group_state_refresh(control, group, err)) {
        return false;
    }
    return *group != NULL &&
           (state == NULL || source_state_read(control, (*group)->name, state, err));
}

static bool follow(void *control, struct group_state **group, struct error *err)
{
    control_clear_wake(control);
    return group_state_refresh(control, group, err);
}

static int wake_fd(void *control, const char *group)
{
    return control_change_fd(control, group);
}

static bool locate_source(void *control, const struct group_state *group, struct url *url,
                          struct error *err)
{
    return control_resolve(control, group->source, url, err);
}

static void *lock(void *control, enum control_role role, const char *name, struct error *err)
{
    return control_lock(control, role, name, role == ROLE_SETUP ? SITE_CLIENT_SETUP_WAIT_MS : 0,
                        err);
}

static void unlock(void *control, void *held)
{
    (void)control;
    control_unlock(held);
}

static struct queue *open_queue(void *control, const struct group_state *group,
                                const struct queue_state *queue, struct error *err)
{
    return stores_open_queue(control, group, queue, (int)queue->settings.lock_timeout_ms, err);
}

static bool acknowledge(void *control, const struct group_state *group, const char *queue,
                        struct error *err)
{
    return publish_producer(control, group->name, queue, group->generation, err);
}

static bool queue_lsn(void *control, const struct group_state *group,
                      const struct queue_state *queue, lsn_t *lsn, struct error *err)
{
    struct queue_info info;
    if (!stores_queue_info(control, group, queue, (int)queue->settings.lock_timeout_ms, &info,
                           err)) {
        return false;
    }
    *lsn = info.complete_lsn;
    return true;
}

static bool write_tables(struct control *control, const struct note *note, struct error *err)
{
    const char *group = note->group;
    struct source_state state = {0};
    /* Read inside the write: the watcher and `modify` change rows without the lock. */
    bool ok = source_state_read(control, group, &state, err);
    for (size_t i = 0; ok && i < state.table_count; i++) {
        ok = source_state_delete_table(control, group, state.tables[i].name, err);
    }
    for (size_t i = 0; ok && i < note->table_count; i++) {
        const struct note_table *table = &note->tables[i];
        const struct source_state_table *old = source_state_table(&state, table->name);
        struct source_state_table row =
            old ? *old
                : (struct source_state_table){.name = table->name, .loaded = note->is_loaded};
        if (table->fingerprint) {
            row.fingerprint = table->fingerprint;
            /* The copy that follows makes up for what was not logged. */
            row.diverged = row.loaded ? row.diverged : NULL;
        }
        ok = source_state_put_table(control, group, &row, err);
    }
    source_state_free(&state);
    int64_t generation = 0;
    return ok && source_state_reroute(control, group, false, err) &&
           generation_raise(control, group, &generation, err);
}

/* Inside a write. */
static bool write_setup(struct control *control, const struct note *note, struct error *err)
{
    const char *group = note->group;
    if (note->kind == NOTE_SLOT) {
        return source_state_put_slot(control, group, note->name, note->is_made, note->lsn, err);
    }
    if (note->kind == NOTE_SLOT_GONE) {
        return source_state_delete_slot(control, group, note->name, err);
    }
    return (note->kind == NOTE_TABLES ||
            (source_state_put_identity(control, group, note->identity, err) &&
             source_state_put_slot(control, group, group, true, note->lsn, err))) &&
           write_tables(control, note, err);
}

/* The target's record is written even if the audit fails, and then says so. */
static bool audit(struct control *control, const char *group, struct error *err)
{
    bool is_audited = schema_audit_refresh(control, group, err);
    return (is_audited || err->kind != ERROR_UNAVAILABLE) &&
           failover_record_refresh(control, group, err) && is_audited;
}

static bool write_note(void *control, const struct note *note, struct error *err)
{
    const char *group = note->group;
    switch (note->kind) {
    case NOTE_PROMOTION:
        return source_promotion_accept(
            control, &(struct source_promotion){group, note->name, note->identity, note->lsn}, err);
    case NOTE_CAPTURE:
        return source_state_report_capture(control, group, note->name, note->cause,
                                           note->is_stopped, err);
    case NOTE_SLOT_SIZE:
        return source_state_report_slot(control, group, note->name, note->held_bytes, note->text,
                                        err);
    case NOTE_FINGERPRINT:
        return source_state_swap_fingerprint(control, group, note->name, note->earlier,
                                             note->current, note->text, err);
    case NOTE_HEARD:
        return feeds_report(control, group, note->name, note->time_us, err);
    case NOTE_BARRIER:
        return barrier_tables_follow(control, group, note->name, note->lsn, &note->facts,
                                     &(struct column_change){note->earlier, note->current}, err);
    case NOTE_POSITION:
        return source_state_keep_position(control, group, note->name, note->lsn, note->text, err);
    case NOTE_FIRST_LOAD:
        return source_state_keep_first(control, group, note->name, note->lsn, err);
    case NOTE_COLUMNS:
    case NOTE_COLUMNS_AFTER_GAP:
        return column_versions_check(control, group, &note->facts, note->kind != NOTE_COLUMNS, err);
    case NOTE_COLUMNS_STREAMED:
        return column_orders_follow(control, group, &note->facts.items[0], note->is_loaded, err);
    case NOTE_DIVERGED:
        return source_state_mark_diverged(control, group, note->text, err);
    case NOTE_AUDIT:
        return audit(control, group, err);
    case NOTE_FACTS:
        return schema_audit_store(control, group, &note->facts, err);
    default:
        return control_begin(control, group, SQL_WRITE, err) &&
               control_finish(control, write_setup(control, note, err),
                              note->kind == NOTE_SET_UP || note->kind == NOTE_TABLES, err);
    }
}

static bool load_if_empty(void *control, struct source *source, const char *group,
                          struct error *err)
{
    return empty_load(control, source, group, err);
}

struct site_client site_client_of(struct control *control)
{
    static const struct site_client_ops ops = {
        .open_again = open_again,
        .close = close_again,
        .read = read_group,
        .follow = follow,
        .wake_fd = wake_fd,
        .locate_source = locate_source,
        .lock = lock,
        .unlock = unlock,
        .open_queue = open_queue,
        .acknowledge = acknowledge,
        .queue_lsn = queue_lsn,
        .note = write_note,
        .load_if_empty = load_if_empty,
    };
    return (struct site_client){&ops, control};
}
