/* The words of a modify command, checked as far as that needs no I/O. */
#ifndef OPS_MODIFY_MODIFICATION_H
#define OPS_MODIFY_MODIFICATION_H

#include "coordinator/store/group_update.h"

struct modification {
    const struct assignment *settings;
    size_t setting_count;
    bool edits_lists; /* Some of those are whole lists, worked out from KEY+= or KEY-=. */
    struct route_change *routes; /* In the order given. */
    size_t route_count;
    lsn_t *skips;
    size_t skip_count;
    const char *target;        /* As given; NULL if it stays. */
    const char *source;        /* The same; "none" removes it. */
    lsn_t applyupto;           /* LSN_NONE if it stays, and LSN_MAX for none or a time. */
    int64_t applyupto_time_us; /* 0 unless it is a time. */
    bool pause;
    bool resume;

    /* Procedures with several durable steps, so never mixed with the above. */
    bool purge;
    bool reopen;
    bool trust;

    struct arena arena;
    size_t route_capacity;
};

/* `name` is a queue of `group`, or `group` itself. The result borrows from `words`, and is to be
 * freed even after a failure. */
bool modification_parse(struct modification *change, const struct group_state *group,
                        const char *name, const char *const *words, size_t count,
                        struct error *err);
void modification_free(struct modification *change);

bool modification_sets(const struct modification *change, const char *key);

#endif
