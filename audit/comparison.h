/* What the files of a comparison share. */
#ifndef AUDIT_COMPARISON_H
#define AUDIT_COMPARISON_H

#include "audit/compare.h"
#include "base/buf.h"
#include "base/map.h"

struct side {
    const struct facts *facts;
    bool folds_case;    /* It is SQLite, whose names ignore ASCII case. */
    struct map by_key;  /* Every fact. */
    struct map parents; /* Those that can be another's parent, by what it calls them. */
};

struct comparison {
    const struct audit_scope *scope;
    struct side source;
    struct side target;
    struct facts *differences;
};

/* side.c */

void side_init(struct side *side, const struct facts *facts);
void side_free(struct side *side);

/* Each is NULL if there is none. */
const struct fact *side_find(const struct side *side, const char *kind, const char *parent,
                             const char *name);
const struct fact *side_find_parent(const struct side *side, const char *name);

/* report.c */

/* Whether neither the object nor what it is part of at the source is ignored or unclaimed. */
bool comparison_covers(const struct comparison *comparison, const struct fact *fact);

/* Whether an object that only the target has is one that the source has dropped or renamed. */
bool comparison_is_former(const struct comparison *comparison, const struct fact *fact);

/* Of two columns. */
bool comparison_has_same_type(const struct fact *a, const struct fact *b);

/* Reports one object, if it is covered. Either of its facts may be NULL, where that end lacks it.
 */
void comparison_report(const struct comparison *comparison, const struct fact *at_source,
                       const struct fact *at_target);

/* compare_unlike.c */

/* For a source and a target of different dialects. */
void compare_unlike(const struct comparison *comparison);

#endif
