#include "sources/backend.h"

static const struct source_ops *const backends[] = {
    [URL_SQLITE] = &sqlite_source_ops,
#ifdef LOCKSTEP_WITH_POSTGRES
    [URL_POSTGRES] = &postgres_source_ops,
#endif
};

struct source *source_open(const struct url *url, const struct source_options *options,
                           struct error *err)
{
    if (!url_check_database(url, err)) {
        return NULL;
    }
    const struct source_ops *ops = backends[url->kind];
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
    return source->ops->list_tables(source, tables, err);
}

bool source_track(struct source *source, const struct definitions *tables, struct error *err)
{
    return source->ops->track(source, tables, err);
}

bool source_audit(struct source *source, struct source_audit *audit, struct error *err)
{
    return source->ops->audit(source, audit, err);
}

bool source_identify(struct source *source, char **identity, struct error *err)
{
    return source->ops->identify(source, identity, err);
}

bool source_current_lsn(struct source *source, lsn_t *lsn, struct error *err)
{
    return source->ops->current_lsn(source, lsn, err);
}

bool source_read_slot(struct source *source, const char *name, struct source_slot *slot,
                      struct error *err)
{
    return source->ops->read_slot(source, name, slot, err);
}

bool source_create_slot(struct source *source, const char *name, const char *from,
                        struct source_slot *slot, struct error *err)
{
    return source->ops->create_slot(source, name, from, slot, err);
}

bool source_drop_slot(struct source *source, const char *name, struct error *err)
{
    return source->ops->drop_slot(source, name, err);
}

bool source_remove(struct source *source, struct error *err)
{
    return source->ops->remove(source, err);
}

char *source_removal_steps(enum url_kind kind, const struct source_options *options)
{
    return backends[kind]->removal_steps(options);
}

struct sql_rows *source_list_tracked(struct source *source, struct error *err)
{
    return source->ops->list_tracked(source, err);
}

bool source_pin_log(struct source *source, const char *from, struct error *err)
{
    return source->ops->pin_log == NULL || source->ops->pin_log(source, from, err);
}

bool source_find_writes(struct source *source, lsn_t after_lsn, char **found, struct error *err)
{
    *found = NULL;
    return source->ops->find_writes(source, after_lsn, found, err);
}

bool source_read_sequences(struct source *source, struct arena *arena,
                           struct sequence_values *values, struct error *err)
{
    *values = (struct sequence_values){0};
    return source->ops->read_sequences(source, arena, values, err);
}

bool source_sample(struct source *source, struct sample *sample, struct error *err)
{
    return source->ops->sample == NULL || source->ops->sample(source, sample, err);
}

bool source_stream(struct source *source, const char *slot, const struct source_feed *feed,
                   struct error *err)
{
    return source->ops->stream(source, slot, feed, err);
}

struct source_snapshot *source_snapshot_new(struct source *source, struct error *err)
{
    struct source_snapshot *snapshot = source->ops->snapshot_new(source, err);
    if (snapshot != NULL) {
        snapshot->ops = source->ops;
    }
    return snapshot;
}

void source_snapshot_free(struct source_snapshot *snapshot)
{
    if (snapshot != NULL) {
        snapshot->ops->snapshot_free(snapshot);
    }
}

lsn_t source_snapshot_lsn(const struct source_snapshot *snapshot)
{
    return snapshot->lsn;
}

bool source_snapshot_read(struct source_snapshot *snapshot, const struct definition *table,
                          const struct rows_sink *sink, struct error *err)
{
    return snapshot->ops->snapshot_read(snapshot, table, sink, err);
}
