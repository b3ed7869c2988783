#include "coordinator/store/source_format.h"

#include "base/lsn_text.h"
#include "sources/source.h"

void source_format_use(const struct group_state *group, const struct url *source)
{
    const char *identity = group->source_identity;
    bool is_wal = (identity != NULL ? source_traits_by_identity(identity) : source_traits(source))
                      .lsn_is_wal_position;
    lsn_format_use(group->source != NULL && is_wal ? LSN_WAL : LSN_DECIMAL);
}
