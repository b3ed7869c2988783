#include "coordinator/store/source_format.h"

#include "base/lsn_text.h"
#include "base/text.h"

void source_format_use(const struct group_state *group, const struct url *source)
{
    const char *identity = group->source_identity;
    bool is_wal =
        identity != NULL ? text_starts_with(identity, "system ") : source->kind == URL_POSTGRES;
    lsn_format_use(group->source != NULL && is_wal ? LSN_WAL : LSN_DECIMAL);
}
