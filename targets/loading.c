#include "targets/loading.h"

#include "base/mem.h"
#include "targets/backend.h"
#include "targets/translation.h"

#include <stdlib.h>

#define SOURCE_TIMEOUT_MS 30000

struct target *target_create(const struct url *url, const struct target_options *options,
                             struct error *err)
{
    const struct target_ops *ops = target_backend_for(url);
    if (ops != NULL && ops->load != NULL && ops->load->create != NULL &&
        !ops->load->create(url, options, err)) {
        return NULL;
    }
    return target_open(url, options, err);
}

static bool check_can_load(const struct target *target, struct error *err)
{
    if (target->read_only || target->queues != NULL || target->copying != NULL) {
        return error_set(err, ERROR_FAILED, "the target connection is %s",
                         target->read_only ? "read-only" : "already in a transaction");
    }
    return target_supports(target, target->ops->load, "loaded", err);
}

bool target_create_tables(struct target *target, const struct schema_origin *source,
                          const struct definitions *tables, struct error *err)
{
    const struct load_ops *load = target->ops->load;
    if (!check_can_load(target, err)) {
        return false;
    }
    if (load->translator == NULL) {
        return true;
    }
    struct sql *db = portable_open(source->url, SOURCE_TIMEOUT_MS, err);
    bool ok = db != NULL &&
              (source->url->scheme == target->ops->scheme
                   ? load->create_tables(target, source, tables, err)
                   : translation_create_tables(target, db, source, tables, err)) &&
              portable_check_values(db, target->db, tables, err);
    sql_close(db);
    return ok;
}

bool target_has_rows(struct target *target, const char *table, bool *has_rows, struct error *err)
{
    *has_rows = false;
    return target->ops->load == NULL || target->ops->load->has_rows(target, table, has_rows, err);
}

bool target_load_begin(struct target *target, const struct definition *table,
                       const struct url_scheme *source_scheme, bool replace, struct rows_sink *sink,
                       struct error *err)
{
    if (!check_can_load(target, err)) {
        return false;
    }
    target->copying = mem_strdup(table->table.name);
    return target->ops->load->begin(target, table, source_scheme, replace, sink, err);
}

void target_load_set_queue(struct target *target, const char *queue)
{
    target->copying_queue = queue;
}

bool target_load_commit(struct target *target, lsn_t lsn, struct error *err)
{
    if (target->copying == NULL) {
        return error_set(err, ERROR_FAILED, "no copy of a table is open");
    }
    if (!target->ops->load->commit(target, lsn, err)) {
        return false;
    }
    free(target->copying);
    target->copying = NULL;
    return true;
}
