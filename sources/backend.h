/* What a source back end supplies. Each operation keeps the contract of its namesake in source.h.
 */
#ifndef SOURCES_BACKEND_H
#define SOURCES_BACKEND_H

#include "audit/describe.h"
#include "sources/parts.h"
#include "sources/source.h"

/* The first member of a back end's own handle. The back end sets `catalog`; source.c, `ops`. */
struct source {
    const struct source_ops *ops;
    struct sql *catalog; /* The connection that its describer reads. */
};

/* The first member of a back end's own snapshot. The back end sets `lsn`; source.c, `ops`. */
struct source_snapshot {
    const struct source_snapshot_ops *ops;
    lsn_t lsn;
};

/* For a source that keeps its log for us, and so has something of ours to remove. */
struct source_slot_ops {
    bool (*read)(struct source *source, const char *name, struct source_slot *slot,
                 struct error *err);
    bool (*create)(struct source *source, const char *name, const char *from,
                   struct source_slot *slot, struct error *err);
    bool (*drop)(struct source *source, const char *name, struct error *err);
    bool (*remove)(struct source *source, struct error *err);
    /* What source_remove does, for a person to run. No I/O. The caller frees it. */
    char *(*removal_steps)(const struct source_options *options);
};

struct source_catalog_ops {
    const struct describer *describer;
    bool (*list_tables)(struct source *source, struct definitions *tables, struct error *err);
    bool (*column_version)(struct source *source, const char *column, char **version,
                           struct error *err);
    struct sql_rows *(*list_tracked)(struct source *source, struct error *err);
    bool (*track)(struct source *source, const struct definitions *tables, struct error *err);
    bool (*audit)(struct source *source, struct source_audit *audit, struct error *err);
    bool (*sample)(struct source *source, struct sample *sample, struct error *err);
    /* Each of these may be NULL. */
    bool (*read_ddl)(struct source *source, struct source_ddl *ddl, struct error *err);
    char *(*ddl_script)(struct source *source);
};

struct source_snapshot_ops {
    struct source_snapshot *(*begin)(struct source *source, struct error *err);
    void (*end)(struct source_snapshot *snapshot);
    bool (*read)(struct source_snapshot *snapshot, const struct definition *table,
                 const struct rows_sink *sink, struct error *err);
    /* Those of parts.h. Both may be NULL. */
    bool (*measure)(struct source_snapshot *snapshot, const struct definition *table,
                    struct arena *arena, struct table_extent *extent, struct error *err);
    bool (*read_part)(struct source_snapshot *snapshot, const struct definition *table,
                      const struct table_part *part, const struct rows_sink *sink,
                      struct error *err);
    /* May be NULL. */
    bool (*hash)(struct source_snapshot *snapshot, const struct definition *table,
                 const struct hash_query *query, const struct rows_sink *sink, struct error *err);
    /* NULL if every snapshot has an LSN of its own. */
    bool (*advance)(struct source *source, struct error *err);
};

struct source_handover_ops {
    /* NULL if there is nothing to do. */
    bool (*pin_log)(struct source *source, const char *from, struct error *err);
    bool (*find_writes)(struct source *source, const struct routes *routes, lsn_t after_lsn,
                        char **found, struct error *err);
    bool (*read_sequences)(struct source *source, struct arena *arena,
                           struct sequence_values *values, struct error *err);
    bool (*fence)(const struct url *url, enum write_fence_action action, int timeout_ms,
                  struct error *err);
};

struct source_ops {
    const struct url_scheme *scheme;
    struct source_traits traits;

    struct source *(*open)(const struct url *url, const struct source_options *options,
                           struct error *err);
    void (*close)(struct source *source);
    void (*check)(struct source *source, const struct definitions *tables, bool will_load,
                  struct checklist *list);
    bool (*identify)(struct source *source, char **identity, struct error *err);
    bool (*current_lsn)(struct source *source, lsn_t *lsn, struct error *err);
    bool (*stream)(struct source *source, const char *slot, const struct source_consumer *consumer,
                   struct error *err);

    /* Each of these may be NULL. */
    bool (*find_fork)(struct source *source, const char *earlier, lsn_t *fork_lsn,
                      struct error *err);
    bool (*mark_timeline)(struct source *source, struct error *err);
    bool (*is_read)(struct source *source, const char *position, bool *is_read, struct error *err);
    const struct source_slot_ops *slots;
    const struct source_catalog_ops *catalog;
    const struct source_snapshot_ops *snapshot;
    const struct source_handover_ops *handover;
};

/* From the table in backends.c; NULL if it has none for the URL, or at that index. */
const struct source_ops *source_backend_for(const struct url *url);
const struct source_ops *source_backend_at(size_t index);

#endif
