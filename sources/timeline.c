#include "sources/timeline.h"

#include "sources/backend.h"

bool source_adopt_timeline(struct source *source, char **identity, struct error *err)
{
    return (source->ops->mark_timeline == NULL || source->ops->mark_timeline(source, err)) &&
           source_identify(source, identity, err);
}
