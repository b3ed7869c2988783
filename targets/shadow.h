/* A large table is copied in ranges, each in a transaction of its own, into a shadow table that
 * readers know nothing of. One last transaction gives the real table all of those rows.
 *
 * A shadow table always holds exactly the rows that one snapshot sees in its finished ranges. The
 * record of both commits with the rows. */
#ifndef TARGETS_SHADOW_H
#define TARGETS_SHADOW_H

#include "message/rows.h"
#include "message/table_part.h"
#include "targets/target.h"

/* The caller fills the first group, zeroes the rest, and frees the arena in any case. Once it is
 * open, several connections may use it at once. */
struct shadow {
    const struct definition *table;
    struct table_extent extent;
    lsn_t lsn; /* Of the snapshot that `read` reads. */
    bool (*read)(void *context, const struct table_part *part, const struct rows_sink *sink,
                 struct error *err);
    void *context;

    const char *name; /* As SQL; NULL if this table cannot have one. */
    enum rows_form form;
    const char *storage; /* What the real table must be like to take over its files; or NULL. */
    struct block_range
        *found; /* What earlier loads finished: ascending, and none touches another. */
    size_t found_count;
    int64_t kept_rows; /* Theirs that are still right. */
    struct arena arena;
};

/* Brings what an earlier load left up to this snapshot, or else makes an empty shadow table. */
bool target_shadow_open(struct target *target, struct shadow *shadow,
                        const struct url_scheme *source_scheme, struct error *err);

/* Copies one range, durably. */
bool target_shadow_fill(struct target *target, const struct shadow *shadow,
                        struct block_range range, struct error *err);

/* In place of target_load_begin and the rows, once every range is there: gives the real table the
 * shadow table's files. Where that cannot be done it clears *swapped, and leaves nothing begun. */
bool target_shadow_swap(struct target *target, const struct shadow *shadow, bool replace,
                        bool *swapped, struct error *err);

/* Otherwise, after target_load_begin: gives the rows to its sink. In either case,
 * target_load_commit drops the shadow table. */
bool target_shadow_read(struct target *target, const struct shadow *shadow,
                        const struct rows_sink *sink, struct error *err);

/* Drops each of the group's shadow tables that `keeps` refuses; with NULL, all. One that
 * `uses_schema` would stand in the way of a change to a type or a function. */
struct shadow_filter {
    bool (*keeps)(void *context, const char *table, bool uses_schema);
    void *context;
};

bool target_drop_shadows(struct target *target, const struct shadow_filter *filter,
                         struct error *err);

#endif
