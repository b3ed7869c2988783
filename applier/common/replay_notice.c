#include "applier/common/replay_notice.h"

void replay_notice_post(struct replay_notice *notice, const struct schema_change *change)
{
    pthread_mutex_lock(&notice->mutex);
    notice->statement =
        change != NULL ? schema_change_summary(change) : (struct statement_summary){""};
    pthread_mutex_unlock(&notice->mutex);
}

struct statement_summary replay_notice_read(struct replay_notice *notice)
{
    pthread_mutex_lock(&notice->mutex);
    struct statement_summary statement = notice->statement;
    pthread_mutex_unlock(&notice->mutex);
    return statement;
}
