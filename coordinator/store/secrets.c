#include "coordinator/store/secrets.h"

#include "base/mem.h"
#include "base/text.h"
#include "coordinator/store/backend.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *key; /* In `secrets`, followed by a colon and the name. */
    const char *update;
    const char *list;
} urls[] = {
    [STORED_TARGET] = {"target",
                       "UPDATE mcgparms SET target = $2 WHERE mcgname = $1 RETURNING mcgname",
                       "SELECT mcgname, target FROM mcgparms"},
    [STORED_SOURCE] = {"source",
                       "UPDATE mcgparms SET source = $2 WHERE mcgname = $1 RETURNING mcgname",
                       "SELECT mcgname, source FROM mcgparms WHERE source IS NOT NULL"},
    [STORED_QUEUE] = {"store",
                      "UPDATE recvqueues SET store = $2 WHERE recvq = $1 RETURNING mcgname",
                      "SELECT recvq, store FROM recvqueues"},
};

static char *key_of(enum stored_url which, const char *name)
{
    return mem_format("%s:%s", urls[which].key, name);
}

static bool is_masked(const char *url)
{
    return url != NULL && strstr(url, "***") != NULL;
}

static bool make_private(struct control *control, struct error *err)
{
    return control->ops->make_private == NULL || control->ops->make_private(control, err);
}

bool secrets_set(struct control *control, const char *group, const char *key, const char *value,
                 struct error *err)
{
    if (value == NULL) {
        return sql_exec(control->db, "DELETE FROM secrets WHERE mcgname = $1 AND key = $2",
                        SQL_ARGS(sql_text(group), sql_text(key)), err);
    }
    return make_private(control, err) &&
           sql_exec(control->db,
                    "INSERT INTO secrets (mcgname, key, value) VALUES ($1, $2, $3)"
                    " ON CONFLICT (mcgname, key) DO UPDATE SET value = excluded.value"
                    " WHERE secrets.value <> excluded.value",
                    SQL_ARGS(sql_text(group), sql_text(key), sql_text(value)), err);
}

bool secrets_set_url(struct control *control, enum stored_url which, const char *name,
                     const char *url, struct error *err)
{
    char *masked = url != NULL ? url_redact(url) : NULL;
    char *key = key_of(which, name);
    struct sql_rows *owner =
        sql_query(control->db, urls[which].update, SQL_ARGS(sql_text(name), sql_text(masked)), err);
    bool ok = owner != NULL &&
              (!sql_rows_next(owner) || secrets_set(control, sql_rows_text(owner, 0), key,
                                                    text_equal(url, masked) ? NULL : url, err));
    sql_rows_free(owner);
    free(key);
    free(masked);
    return ok;
}

/* So a role that may not read `secrets` can still watch groups that have none. */
bool secrets_unmask_url(struct control *control, enum stored_url which, const char *name,
                        struct arena *arena, const char **url, struct error *err)
{
    if (!is_masked(*url)) {
        return true;
    }
    char *key = key_of(which, name);
    struct sql_rows *rows = sql_query(control->db, "SELECT value FROM secrets WHERE key = $1",
                                      SQL_ARGS(sql_text(key)), err);
    free(key);
    if (sql_rows_next(rows)) {
        *url = arena_strdup(arena, sql_rows_text(rows, 0));
    }
    return sql_rows_end(rows);
}

static bool migrate_urls(struct control *control, enum stored_url which, struct error *err)
{
    struct arena arena = {0};
    struct sql_rows *rows = sql_query(control->db, urls[which].list, NULL, err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        const char *name = sql_rows_text(rows, 0);
        const char *url = sql_rows_text(rows, 1);
        ok = secrets_unmask_url(control, which, name, &arena, &url, err) &&
             secrets_set_url(control, which, name, url, err);
    }
    sql_rows_free(rows);
    arena_free(&arena);
    return ok;
}

bool secrets_migrate(struct control *control, struct error *err)
{
    int64_t kept = 0;
    return migrate_urls(control, STORED_TARGET, err) && migrate_urls(control, STORED_SOURCE, err) &&
           migrate_urls(control, STORED_QUEUE, err) &&
           sql_query_int(control->db, "SELECT count(*) FROM secrets", NULL, &kept, err) &&
           (kept == 0 || make_private(control, err));
}
