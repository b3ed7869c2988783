#include "targets/standbys.h"

#include "targets/backend.h"

bool target_read_standbys(struct target *target, struct target_standbys *standbys,
                          struct error *err)
{
    *standbys = (struct target_standbys){.connected_lsn = LSN_MAX, .absent_lsn = LSN_MAX};
    return target->ops->read_standbys == NULL || target->ops->read_standbys(target, standbys, err);
}
