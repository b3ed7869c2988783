#include "targets/large_objects.h"

#include "targets/backend.h"
#include "targets/record.h"

bool target_copy_large_objects(struct target *target, const struct large_object_copy *copy,
                               int64_t *changed, struct error *err)
{
    *changed = 0;
    return (target_check_following(target, err) &&
            target->ops->load->copy_large_objects(target, copy, changed, err)) ||
           error_wrap(err, "copying large objects");
}

bool target_record_large_objects(struct target *target, lsn_t lsn, struct error *err)
{
    return target->ops->progress->record_copy(target, LARGE_OBJECTS_COPY, lsn, err);
}
