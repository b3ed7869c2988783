/* Takes the values of ignored columns out of changes, before anything stores or sends them. */
#ifndef CAPTURE_COLUMN_FILTER_H
#define CAPTURE_COLUMN_FILTER_H

#include "coordinator/rules/group_state.h"
#include "message/change.h"

/* Start from {0}. */
struct column_filter {
    struct column_list list; /* With the names that the open transaction has come to. */
    bool has_followed;       /* The open transaction has changed those. */
    struct arena arena;      /* Of the list and the masks. */
    const bool **masks;      /* By table id: which columns are ignored. NULL if not known yet. */
    size_t mask_count;
    struct arena scratch; /* For one change. */
};

void column_filter_free(struct column_filter *filter);

/* Before each transaction, with the names that hold at its start. */
void column_filter_begin(struct column_filter *filter, const struct column_list *list);

/* Whether the change is the first with this description of its table, under this list. */
bool column_filter_meets_table(const struct column_filter *filter, const struct change *change);

/* Replaces *change by one that is valid until the next call. It is ERROR_INPUT if a row cannot be
 * found without an ignored column, or if the values of one may have passed to another name. */
bool column_filter_apply(struct column_filter *filter, const struct group_state *group,
                         struct change *change, struct error *err);

#endif
