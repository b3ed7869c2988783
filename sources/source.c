#include "sources/backend.h"

#include "base/log.h"
#include "base/text.h"
#include "input/debezium/new_snapshot.h"

#include <stdlib.h>

struct source_traits source_traits(const struct url *url)
{
    const struct source_ops *ops = source_backend_for(url);
    return ops != NULL ? ops->traits : (struct source_traits){0};
}

struct source_traits source_traits_of(const struct source *source)
{
    return source->ops->traits;
}

struct source_traits source_traits_by_identity(const char *identity)
{
    const struct source_ops *ops;
    for (size_t i = 0; identity != NULL && (ops = source_backend_at(i)) != NULL; i++) {
        if (ops->traits.identity_prefix != NULL &&
            text_starts_with(identity, ops->traits.identity_prefix)) {
            return ops->traits;
        }
    }
    return (struct source_traits){0};
}

/* HAS(ops, GROUP, err): whether the back end has that group of operations; ERROR_INPUT if not. */
#define HAS(ops, group, err)                                                                       \
    ((ops)->group != NULL ||                                                                       \
     error_set(err, ERROR_INPUT, "a %s source has no " #group, (ops)->traits.name))

struct source *source_open(const struct url *url, const struct source_options *options,
                           struct error *err)
{
    const struct source_ops *ops = source_backend_for(url);
    if (ops == NULL) {
        url_fail_not_database(url, err);
        return NULL;
    }
    struct source *source = ops->open(url, options, err);
    if (source != NULL) {
        source->ops = ops;
    }
    return source;
}

void source_free(struct source *source)
{
    if (source != NULL) {
        source->ops->close(source);
    }
}

void source_check(struct source *source, const struct definitions *tables, bool will_load,
                  struct checklist *list)
{
    source->ops->check(source, tables, will_load, list);
}

bool source_list_tables(struct source *source, struct definitions *tables, struct error *err)
{
    return HAS(source->ops, catalog, err) && source->ops->catalog->list_tables(source, tables, err);
}

bool source_column_version(struct source *source, const char *column, char **version,
                           struct error *err)
{
    *version = NULL;
    return HAS(source->ops, catalog, err) &&
           source->ops->catalog->column_version(source, column, version, err);
}

bool source_track(struct source *source, const struct definitions *tables, struct error *err)
{
    return source->ops->catalog == NULL || source->ops->catalog->track(source, tables, err);
}

bool source_read_ddl(struct source *source, struct source_ddl *ddl, struct error *err)
{
    const struct source_catalog_ops *ops = source->ops->catalog;
    *ddl = (struct source_ddl){0};
    return ops == NULL || ops->read_ddl == NULL || ops->read_ddl(source, ddl, err);
}

char *source_ddl_script(struct source *source)
{
    const struct source_catalog_ops *ops = source->ops->catalog;
    return ops != NULL && ops->ddl_script != NULL ? ops->ddl_script(source) : NULL;
}

bool source_audit(struct source *source, struct source_audit *audit, struct error *err)
{
    return source->ops->catalog == NULL || source->ops->catalog->audit(source, audit, err);
}

bool source_identify(struct source *source, char **identity, struct error *err)
{
    return source->ops->identify(source, identity, err);
}

bool source_adopt_timeline(struct source *source, char **identity, struct error *err)
{
    return (source->ops->mark_timeline == NULL || source->ops->mark_timeline(source, err)) &&
           source_identify(source, identity, err);
}

bool source_find_fork(struct source *source, const char *earlier, lsn_t *fork_lsn,
                      struct error *err)
{
    *fork_lsn = LSN_NONE;
    return source->ops->find_fork == NULL || source->ops->find_fork(source, earlier, fork_lsn, err);
}

bool source_current_lsn(struct source *source, lsn_t *lsn, struct error *err)
{
    return HAS(source->ops, current_lsn, err) && source->ops->current_lsn(source, lsn, err);
}

bool source_read_slot(struct source *source, const char *name, struct source_slot *slot,
                      struct error *err)
{
    return HAS(source->ops, slots, err) && source->ops->slots->read(source, name, slot, err);
}

bool source_create_slot(struct source *source, const char *name, const char *from,
                        struct source_slot *slot, struct error *err)
{
    return HAS(source->ops, slots, err) &&
           source->ops->slots->create(source, name, from, slot, err);
}

bool source_drop_slot(struct source *source, const char *name, struct error *err)
{
    return source->ops->slots == NULL || source->ops->slots->drop(source, name, err);
}

bool source_remove(struct source *source, struct error *err)
{
    return source->ops->slots == NULL || source->ops->slots->remove(source, err);
}

void source_log_removal_steps(const struct url *url, const struct source_options *options)
{
    const struct source_ops *ops;
    for (size_t i = 0; (ops = source_backend_at(i)) != NULL; i++) {
        if (ops->slots != NULL && (url == NULL || url->scheme == ops->scheme)) {
            char *steps = ops->slots->removal_steps(options);
            log_warning(
                "a %s source keeps its log for group %s, without limit, until you run there: %s",
                ops->traits.name, options->group, steps);
            free(steps);
        }
    }
}

bool source_fence(const struct url *url, enum write_fence_action action, int timeout_ms,
                  struct error *err)
{
    const struct source_ops *ops = source_backend_for(url);
    if (ops == NULL) {
        return url_fail_not_database(url, err);
    }
    return (HAS(ops, handover, err) && ops->handover->fence(url, action, timeout_ms, err)) ||
           error_wrap(err, "cannot %s",
                      action == WRITE_FENCE_LIFT ? "lift the fence" : "fence the source");
}

struct sql_rows *source_list_tracked(struct source *source, struct error *err)
{
    return HAS(source->ops, catalog, err) ? source->ops->catalog->list_tracked(source, err) : NULL;
}

bool source_pin_log(struct source *source, const char *from, struct error *err)
{
    const struct source_handover_ops *ops = source->ops->handover;
    return ops == NULL || ops->pin_log == NULL || ops->pin_log(source, from, err);
}

bool source_find_writes(struct source *source, const struct routes *routes, lsn_t after_lsn,
                        char **found, struct error *err)
{
    *found = NULL;
    return HAS(source->ops, handover, err) &&
           source->ops->handover->find_writes(source, routes, after_lsn, found, err);
}

bool source_read_sequences(struct source *source, struct arena *arena,
                           struct sequence_values *values, struct error *err)
{
    *values = (struct sequence_values){0};
    return HAS(source->ops, handover, err) &&
           source->ops->handover->read_sequences(source, arena, values, err);
}

bool source_sample(struct source *source, struct sample *sample, struct error *err)
{
    return source->ops->catalog == NULL || source->ops->catalog->sample(source, sample, err);
}

bool source_stream(struct source *source, const char *slot, const struct source_consumer *consumer,
                   struct error *err)
{
    return source->ops->stream(source, slot, consumer, err);
}

bool source_is_read(struct source *source, const char *position, bool *is_read, struct error *err)
{
    return HAS(source->ops, is_read, err) && source->ops->is_read(source, position, is_read, err);
}

bool source_hint_new_snapshot(const char *group, struct error *err)
{
    return error_hint(err, DEBEZIUM_NEW_SNAPSHOT_FORMAT, group, group);
}

bool source_advance(struct source *source, struct error *err)
{
    return HAS(source->ops, snapshot, err) &&
           (source->ops->snapshot->advance == NULL || source->ops->snapshot->advance(source, err));
}

struct source_snapshot *source_snapshot_new(struct source *source, struct error *err)
{
    struct source_snapshot *snapshot =
        HAS(source->ops, snapshot, err) ? source->ops->snapshot->begin(source, err) : NULL;
    if (snapshot != NULL) {
        snapshot->ops = source->ops->snapshot;
    }
    return snapshot;
}

void source_snapshot_free(struct source_snapshot *snapshot)
{
    if (snapshot != NULL) {
        snapshot->ops->end(snapshot);
    }
}

lsn_t source_snapshot_lsn(const struct source_snapshot *snapshot)
{
    return snapshot->lsn;
}

bool source_snapshot_read(struct source_snapshot *snapshot, const struct definition *table,
                          const struct rows_sink *sink, struct error *err)
{
    return snapshot->ops->read(snapshot, table, sink, err);
}

bool source_snapshot_hash(struct source_snapshot *snapshot, const struct definition *table,
                          const struct hash_query *query, const struct rows_sink *sink,
                          struct error *err)
{
    return snapshot->ops->hash(snapshot, table, query, sink, err);
}

bool source_stamp(struct source *source, int64_t *stamp, struct error *err)
{
    return (HAS(source->ops, catalog, err) &&
            audit_stamp(source->ops->catalog->describer, source->catalog, stamp, err)) ||
           error_wrap(err, "reading the source's schema");
}

bool source_describe(struct source *source, int timeout_ms, struct facts *facts, struct error *err)
{
    struct definitions tables = {0};
    bool ok =
        HAS(source->ops, catalog, err) &&
        audit_describe(source->ops->catalog->describer, source->catalog, timeout_ms, facts, err) &&
        source_list_tables(source, &tables, err);
    for (size_t i = 0; ok && i < tables.count; i++) {
        facts_add(facts, (struct fact){FACT_REPLICABLE, "", tables.items[i].table.name, ""});
    }
    facts_sort(facts);
    arena_free(&tables.arena);
    return ok || error_wrap(err, "reading the source's schema");
}

bool source_list_generated(struct source *source, struct facts *columns, struct error *err)
{
    return HAS(source->ops, catalog, err) &&
           audit_list_generated(source->ops->catalog->describer, source->catalog, columns, err);
}
