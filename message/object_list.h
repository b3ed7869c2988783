/* Schema objects as the setting ignore_objects lists them: index:by_*, grant:*. No I/O. */
#ifndef MESSAGE_OBJECT_LIST_H
#define MESSAGE_OBJECT_LIST_H

#include "base/arena.h"

#include <stddef.h>

/* Each entry is KIND:GLOB. */
struct object_list {
    const char *const *entries;
    size_t count;
};

struct object_list object_list_copy(const struct object_list *list, struct arena *arena);
bool object_list_equal(const struct object_list *a, const struct object_list *b);

/* An entry without a known kind or a glob is ERROR_INPUT. */
bool object_list_check(const struct object_list *list, struct error *err);

/* Whether a glob of this kind matches `name` or, unless `parent` is empty, PARENT.NAME. Names in
 * schema public go without it, which a glob may spell out. */
bool object_list_has(const struct object_list *list, const char *kind, const char *parent,
                     const char *name);

#endif
