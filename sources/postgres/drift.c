#include "base/log.h"
#include "base/text.h"
#include "sources/postgres/catalog.h"
#include "sources/postgres/ddl/install.h"
#include "sources/postgres/fingerprint.h"
#include "sources/postgres/replica_identity.h"
#include "sources/postgres/table_drift.h"
#include "sources/postgres/truncate_log.h"

#include <stdlib.h>
#include <string.h>

/* A new partition does not inherit REPLICA IDENTITY FULL, and a table may lose its key. Until they
 * have an identity, the server refuses the application's UPDATE and DELETE there. */
static bool give_identities(struct table_drift *drift)
{
    struct pg_source *source = drift->source;
    struct error *err = drift->err;
    if (replica_identity_begin(source, err) &&
        sql_finish(source->db, replica_identity_settle(source, err), err)) {
        return true;
    }
    table_drift_add_notice(drift, arena_format(drift->arena, "%s: %s", err->message, err->hint));
    return !error_is_transient(err);
}

static bool examine(struct table_drift *drift, const struct fingerprint *before, const char *facts)
{
    drift->horizon = before->horizon;
    drift->before = json_loads(before->facts, 0, NULL);
    drift->now = json_loads(facts, 0, NULL);
    table_drift_run(drift);
    json_decref(drift->before);
    json_decref(drift->now);
    return !drift->failed && (!drift->needs_identity || give_identities(drift));
}

/* Triggers are made before the facts are read, so that the facts count on them from now on. */
static bool read_moment(struct pg_source *source, struct fingerprint *now, struct error *err)
{
    if (!fingerprint_read_moment(source, false, now, err)) {
        return false;
    }
    int64_t stamp = now->stamp;
    bool is_settled = false;
    if (stamp == source->settled_stamp) {
        return true;
    }
    struct error trouble = {0};
    if (!replica_identity_release(source, &trouble)) {
        log_error(&trouble);
    }
    bool ok = truncate_log_install(source, &is_settled, err) &&
              fingerprint_read_moment(source, false, now, err);
    source->settled_stamp = ok && is_settled && !error_is_transient(&trouble) ? stamp : 0;
    return ok;
}

/* While schema changes are logged, nothing is missed unless the logging itself is tampered with. */
static bool audit_logging(struct pg_source *source, struct source_audit *audit, const char *facts,
                          struct error *err)
{
    struct fingerprint now = {.facts = facts};
    if (!fingerprint_read_moment(source, true, &now, err)) {
        return false;
    }
    audit->stamp = now.stamp;
    if (now.stamp != source->settled_stamp) {
        struct error trouble = {0};
        if (!ddl_adopt_unseen(source, &trouble)) {
            log_error(&trouble);
        }
        source->settled_stamp = error_is_transient(&trouble) ? 0 : now.stamp;
    }
    const char *current = fingerprint_format(&now, &audit->arena);
    for (size_t i = 0; i < audit->count; i++) {
        struct source_finding *finding = &audit->findings[i];
        struct fingerprint before = {0};
        bool has_earlier = finding->earlier != NULL && fingerprint_parse(finding->earlier, &before);
        finding->current = current;
        finding->is_changed = has_earlier && strcmp(facts, before.facts) != 0;
        if (finding->is_changed && fingerprint_is_ddl(before.facts) &&
            strcmp(before.facts, FINGERPRINT_BROKEN) != 0) {
            finding->reason = arena_format(
                &audit->arena,
                "table %s: Lockstep's event triggers or publication %s were disabled, altered or"
                " dropped at the source, so changes may be missing",
                finding->table, source->publication.text);
        }
    }
    return true;
}

static bool audit_tables(struct pg_source *source, struct source_audit *audit, struct error *err)
{
    struct fingerprint now = {0};
    struct map facts = {0};
    bool has_facts = false;
    bool ok = read_moment(source, &now, err);
    audit->stamp = now.stamp;
    for (size_t i = 0; ok && i < audit->count; i++) {
        struct source_finding *finding = &audit->findings[i];
        struct fingerprint before = {0};
        /* One from a source of another kind reads as that of another table. */
        if (finding->earlier == NULL || !fingerprint_parse(finding->earlier, &before)) {
            before = (struct fingerprint){.facts = FINGERPRINT_NO_TABLE};
        }
        now.facts = before.facts;
        if (before.stamp != now.stamp) {
            ok = has_facts || fingerprint_read_facts(source, &audit->arena, &facts, err);
            has_facts = true;
            const char *found = map_get(&facts, finding->table, strlen(finding->table));
            now.facts = found == NULL ? FINGERPRINT_NO_TABLE : found;
            finding->is_changed = finding->earlier != NULL && strcmp(now.facts, before.facts) != 0;
        }
        finding->current = fingerprint_format(&now, &audit->arena);
        /* Schema changes were logged until now, and the group has been set to do without. */
        bool is_published = strstr(now.facts, "\"published\"") != NULL;
        bool is_first = fingerprint_is_ddl(before.facts) && is_published;
        bool is_left_out = finding->earlier != NULL && !is_published &&
                           strcmp(now.facts, FINGERPRINT_NO_TABLE) != 0;
        if (ok && (finding->is_changed || is_left_out) && !is_first) {
            struct table_drift drift = {
                .source = source, .arena = &audit->arena, .finding = finding, .err = err};
            ok = examine(&drift, &before, now.facts);
        }
    }
    map_free(&facts, NULL);
    return ok;
}

/* What is found broken is reported, and mended for the next time. */
bool pg_source_audit(struct source *base, struct source_audit *audit, struct error *err)
{
    struct pg_source *source = pg_source_of(base);
    char *facts = NULL;
    bool ok = fingerprint_read_ddl(source, &facts, err);
    if (ok && text_equal(facts, FINGERPRINT_BROKEN) && source->ddl != DDL_OFF) {
        struct error trouble;
        if (!ddl_install(source, &trouble)) {
            log_error(&trouble);
        }
    }
    ok = ok && (facts != NULL ? audit_logging(source, audit, facts, err)
                              : audit_tables(source, audit, err));
    free(facts);
    return ok;
}
