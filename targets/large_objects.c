#include "targets/large_objects.h"

#include "base/mem.h"
#include "targets/backend.h"

#include <stdlib.h>

bool target_copy_large_objects(struct target *target, const struct large_object_copy *copy,
                               int64_t *changed, struct error *err)
{
    *changed = 0;
    return target->ops->copy_large_objects(target, copy, changed, err) ||
           error_wrap(err, "copying large objects");
}

bool target_record_large_objects(struct target *target, lsn_t lsn, struct error *err)
{
    target->copying = mem_strdup(LARGE_OBJECTS_COPY);
    bool ok = sql_begin(target->db, SQL_WRITE, err) &&
              sql_finish(target->db, target_store_copy(target, lsn, err), err);
    free(target->copying);
    target->copying = NULL;
    return ok;
}
