/* Keeps the stored facts of a source's schema up to date, for coordinator/schema_audit.h. */
#ifndef CAPTURE_SCHEMA_FACTS_H
#define CAPTURE_SCHEMA_FACTS_H

#include "base/map.h"
#include "capture/site_client.h"
#include "coordinator/schema_version.h"

/* What one process has stored. Start from {0}, and end with schema_facts_forget. */
struct schema_facts {
    bool is_stored;
    int64_t stamp;      /* The source's, when it was. */
    struct map digests; /* By kind. */
    bool is_logged;     /* The source logs its schema changes, so the facts have a version. */
    struct schema_version version;
};

bool schema_facts_is_logged(struct source *source, bool *is_logged, struct error *err);

/* Stores the kinds that have changed since the last call. Cheap if none has. */
bool schema_facts_update(struct schema_facts *known, struct site_client site, struct source *source,
                         const char *group, int timeout_ms, struct error *err);

/* Stores more that has become known of the version that was last stored, if it is more. */
bool schema_facts_refine(struct schema_facts *known, struct site_client site, const char *group,
                         struct schema_version version, struct error *err);

/* Makes the next update store everything. */
void schema_facts_forget(struct schema_facts *known);

/* Marks the group as not consistent until the next update. */
bool schema_facts_mark_unread(struct site_client site, const char *group, const struct error *cause,
                              struct error *err);

#endif
