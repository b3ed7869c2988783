/* Compares a group's target with the facts that are stored of its source, so that it needs no
 * source. An outcome is stored together with a hash of all that it was worked out from, and is used
 * only while that hash is the same: it saves time, and cannot go stale. */
#ifndef COORDINATOR_SCHEMA_AUDIT_H
#define COORDINATOR_SCHEMA_AUDIT_H

#include "coordinator/schema_version.h"
#include "coordinator/store/group_state.h"
#include "message/facts.h"
#include "targets/target.h"

/* Stored with the facts of the kind that it names, and changes whenever they do. The one for
 * FACT_DIALECT is stored last, so a source that has it has been described in full. */
#define FACT_DIGEST "digest"

/* A FACT_DIFFERENCE of the stored outcome, under a kind of its own. */
#define FACT_KNOWN_DIFFERENCE "known_difference"

#define SCHEMA_AUDIT_ADVICE                                                                        \
    "make the source's changes at the target too, or accept an object with ignore_objects"

/* What schema_audit_read last worked out, for a caller that reads several times. Start it zeroed.
 */
struct schema_memo {
    char *hash;
    char *sentence;
};

void schema_memo_free(struct schema_memo *memo);

struct schema_audit {
    struct control *control;
    const struct group_state *group_state;
    struct target *target;
    int timeout_ms;           /* For objects that are locked at the target. */
    struct schema_memo *memo; /* Or NULL. It serves as a stored outcome does. */
};

/* Not without a source, during a load, or once the target is the application's to change. */
bool schema_audit_applies(const struct group_state *group);

/* False for a source that only streams, which has no schema to compare with. */
bool schema_audit_is_possible(const struct group_state *group);

/* For an outcome that is not audited. It follows "the schema is". */
const char *schema_audit_why_not(const struct group_state *group);

/* As source_facts_write, but it keeps an audit_former_kind or FACT_FORMER_SAMPLE of what leaves the
 * facts, and merges a FACT_SCHEMA_VERSION with the stored one. */
bool schema_audit_store(struct control *control, const char *group,
                        const struct facts_change *change, struct error *err);

/* Adds a FACT_DIFFERENCE for each difference from `live`, a description of the source that it may
 * add to; or with NULL from the stored facts. If these have a version that the target is not at, a
 * migration could explain most differences. It then adds only those that were known before, and
 * those of kinds that no replicated statement can cause. */
bool schema_audit_list(const struct schema_audit *audit, struct facts *live,
                       struct facts *differences, struct error *err);

/* The differences and the way on, in a sentence that the caller frees; NULL if there are none. */
char *schema_audit_sentence(const struct group_state *group, const struct facts *differences);

struct schema_outcome {
    bool is_audited; /* False until a capture or a load has stored the source's facts. */
    char *sentence;  /* The caller frees it. */
};

/* Changes nothing. Unless `afresh`, a stored outcome serves if nothing has changed since. */
bool schema_audit_read(const struct schema_audit *audit, bool afresh,
                       struct schema_outcome *outcome, struct error *err);

/* Opens the target briefly and brings the stored outcome up to date. A new one is logged. */
bool schema_audit_refresh(struct control *control, const char *group, struct error *err);

#endif
