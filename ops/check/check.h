/* Tries all that a group needs of its stores, its source and its target. It changes nothing, and
 * can run beside everything else. */
#ifndef OPS_CHECK_CHECK_H
#define OPS_CHECK_CHECK_H

#include "coordinator/store/control.h"
#include "db/checklist.h"

#include <jansson.h>

/* False only if the group cannot be read: every other problem is a finding. */
bool check_group(struct control *control, const char *group, struct checklist *list,
                 struct error *err);

/* What an administrator runs at the source so that the group's role may replicate schema changes.
 * The caller frees it. */
char *check_source_script(struct control *control, const char *group, struct error *err);

const char *check_result_name(enum checklist_result result);

/* A new reference. */
json_t *check_to_json(const char *group, const struct checklist *list);

#endif
