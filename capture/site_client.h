/* All that a producer needs of the standby site: the group, its locks, its queues, and a place to
 * note what it has done at the source. It is either the control store itself, or `serve` at the far
 * end of a channel (channel/remote.h).
 *
 * A `struct site_client` is a borrowed reference, passed by value. One thread at a time. */
#ifndef CAPTURE_SITE_CLIENT_H
#define CAPTURE_SITE_CLIENT_H

#include "coordinator/store/source_state.h"
#include "message/facts.h"
#include "queue/queue.h"
#include "sources/source.h"

struct site_client {
    const struct site_client_ops *ops;
    void *self;
};

struct site_client_lock;

struct site_client site_client_of(struct control *control);

/* Another one, for another thread. Close it before the first ends. */
bool site_client_open_again(struct site_client site, struct site_client *again, struct error *err);
void site_client_close(struct site_client again);

/* The group. A group state that has come over a channel holds only what producers use. */

/* Reads the group of `name` into *group, which is NULL or an earlier group state of it; and the
 * source's state too, unless `state` is NULL. After a failure *group is still a group state, if it
 * was one. */
bool site_client_read(struct site_client site, const char *name, struct group_state **group,
                      struct source_state *state, struct error *err);

/* Brings *group up to date at next to no cost, and clears the wake. ERROR_FENCED means that another
 * producer has our locks. */
bool site_client_follow(struct site_client site, struct group_state **group, struct error *err);

/* Readable when there may be something to follow; -1 if there is none to be had. */
int site_client_wake_fd(struct site_client site, const char *group);

/* Where this process reaches the group's source. */
bool site_client_locate_source(struct site_client site, const struct group_state *group,
                               struct url *url, struct error *err);

/* Locks and queues. */

#define SITE_CLIENT_SETUP_WAIT_MS 100

/* ERROR_HELD if another has it: ROLE_PRODUCER is not waited for, and ROLE_SETUP only that long. */
struct site_client_lock *site_client_lock(struct site_client site, enum control_role role,
                                          const char *name, struct error *err);
/* NULL is ignored. */
void site_client_unlock(struct site_client site, struct site_client_lock *lock);

/* For writing, under the queue's producer lock, which must outlive the handle. */
struct queue *site_client_open_queue(struct site_client site, const struct group_state *group,
                                     const struct queue_state *queue, struct error *err);

/* The queue's producer has flushed, is between transactions, and goes by `group` from now on. */
bool site_client_acknowledge(struct site_client site, const struct group_state *group,
                             const char *queue, struct error *err);

/* How far any queue of the group is complete. */
bool site_client_queue_lsn(struct site_client site, const struct group_state *group,
                           const struct queue_state *queue, lsn_t *lsn, struct error *err);

/* Notes. Each is one write, and names the members that it uses. */

enum note_kind {
    /* These need the group's ROLE_SETUP. */
    NOTE_SET_UP,    /* `tables`, `is_loaded` for new ones, `identity`, the group's slot at `lsn`. */
    NOTE_TABLES,    /* Just `tables` are tracked; new ones are not loaded. */
    NOTE_SLOT,      /* The slot `name`: `is_made`, with the floor `lsn`. */
    NOTE_SLOT_GONE, /* The slot `name`. */
    NOTE_PROMOTION, /* source_promotion_accept for the capture `name`: `identity`, fork at `lsn`. */

    NOTE_CAPTURE,     /* source_state_report_capture of `name`: `cause`, `is_stopped`. */
    NOTE_SLOT_SIZE,   /* source_state_report_slot of `name`: `held_bytes`, the warning as `text`. */
    NOTE_FINGERPRINT, /* source_state_swap_fingerprint of `name`: `earlier`, `current`, `text`. */
    NOTE_HEARD,       /* feeds_report of `name`: `time_us`. */
    NOTE_BARRIER,     /* barrier_tables_follow of `name`: `lsn`, `facts`, `earlier`, `current`. */
    NOTE_POSITION,    /* source_state_keep_position of `name`: `lsn`, `text`. */
    NOTE_FIRST_LOAD,  /* source_state_keep_first of `name`: `lsn`. */
    NOTE_COLUMNS,     /* column_versions_check of `facts`. */
    NOTE_COLUMNS_AFTER_GAP,
    NOTE_COLUMNS_STREAMED, /* column_orders_follow of the one of `facts`; `is_loaded` judges. */
    NOTE_DIVERGED,         /* source_state_mark_diverged, for the reason `text`. */
    NOTE_AUDIT,            /* schema_audit_refresh. */
    NOTE_FACTS, /* source_facts_write of `facts`. A channel carries up to 16 MB of them. */
};

struct note_table {
    const char *name;
    const char *fingerprint; /* NULL where the stored one stays. */
};

struct note {
    enum note_kind kind;
    const char *group;
    const char *name;
    const struct note_table *tables;
    size_t table_count;
    const char *identity;
    const char *earlier;
    const char *current;
    const char *text;
    struct facts_change facts;
    const struct error *cause;
    lsn_t lsn;
    int64_t held_bytes;
    int64_t time_us;
    bool is_loaded;
    bool is_made;
    bool is_stopped;
};

static inline bool note_needs_setup(const struct note *note)
{
    return note->kind < NOTE_CAPTURE;
}

bool site_client_note(struct site_client site, const struct note *note, struct error *err);

/* As empty_load. Over a channel it does nothing, and the load stays due. */
bool site_client_load_if_empty(struct site_client site, struct source *source, const char *group,
                               struct error *err);

#endif
