/* What a source back end supplies. Each operation keeps the contract of its namesake in source.h.
 */
#ifndef SOURCES_BACKEND_H
#define SOURCES_BACKEND_H

#include "sources/source.h"

/* The first member of a back end's own handle. The back end sets `catalog`; source.c, `ops`. */
struct source {
    const struct source_ops *ops;
    struct sql *catalog; /* One of the back end's connections, for reading the schema. */
};

/* The first member of a back end's own snapshot. The back end sets `lsn`; source.c, `ops`. */
struct source_snapshot {
    const struct source_ops *ops;
    lsn_t lsn;
};

struct source_ops {
    struct source *(*open)(const struct url *url, const struct source_options *options,
                           struct error *err);
    void (*close)(struct source *source);
    void (*check)(struct source *source, const struct definitions *tables, bool will_load,
                  struct checklist *list);

    bool (*list_tables)(struct source *source, struct definitions *tables, struct error *err);
    bool (*track)(struct source *source, const struct definitions *tables, struct error *err);
    bool (*audit)(struct source *source, struct source_audit *audit, struct error *err);

    bool (*identify)(struct source *source, char **identity, struct error *err);
    bool (*current_lsn)(struct source *source, lsn_t *lsn, struct error *err);
    bool (*read_slot)(struct source *source, const char *name, struct source_slot *slot,
                      struct error *err);
    bool (*create_slot)(struct source *source, const char *name, const char *from,
                        struct source_slot *slot, struct error *err);
    bool (*drop_slot)(struct source *source, const char *name, struct error *err);
    bool (*remove)(struct source *source, struct error *err);
    char *(*removal_steps)(const struct source_options *options);

    struct sql_rows *(*list_tracked)(struct source *source, struct error *err);
    /* NULL if there is nothing to do. */
    bool (*pin_log)(struct source *source, const char *from, struct error *err);
    bool (*find_writes)(struct source *source, lsn_t after_lsn, char **found, struct error *err);
    bool (*read_sequences)(struct source *source, struct arena *arena,
                           struct sequence_values *values, struct error *err);

    /* NULL if the log says everything. */
    bool (*sample)(struct source *source, struct sample *sample, struct error *err);

    bool (*stream)(struct source *source, const char *slot, const struct source_feed *feed,
                   struct error *err);

    struct source_snapshot *(*snapshot_new)(struct source *source, struct error *err);
    void (*snapshot_free)(struct source_snapshot *snapshot);
    bool (*snapshot_read)(struct source_snapshot *snapshot, const struct definition *table,
                          const struct rows_sink *sink, struct error *err);
};

extern const struct source_ops postgres_source_ops;
extern const struct source_ops sqlite_source_ops;

#endif
