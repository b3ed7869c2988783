/* Passwords in the control store. The tables that users read hold a URL with its password masked;
 * the whole URL is in `secrets`, which `lockstep sql` cannot read. */
#ifndef COORDINATOR_STORE_SECRETS_H
#define COORDINATOR_STORE_SECRETS_H

#include "base/arena.h"
#include "coordinator/store/control.h"

/* The stored URLs. A group has the first two, and a queue the third. */
enum stored_url {
    STORED_TARGET,
    STORED_SOURCE,
    STORED_QUEUE,
};

/* Inside a write: sets the URL of a group or queue that exists. NULL removes it. */
bool secrets_set_url(struct control *control, enum stored_url which, const char *name,
                     const char *url, struct error *err);

/* Replaces *url, as read from its table, with the whole URL if it is masked. */
bool secrets_unmask_url(struct control *control, enum stored_url which, const char *name,
                        struct arena *arena, const char **url, struct error *err);

/* Inside a write: keeps another secret of a group, or forgets it if `value` is NULL. sql_changed
 * then tells whether that changed anything. */
bool secrets_set(struct control *control, const char *group, const char *key, const char *value,
                 struct error *err);

/* Inside the migration: format 1 held passwords in the tables that users read. */
bool secrets_migrate(struct control *control, struct error *err);

#endif
