#include "targets/postgres/materialized_views.h"

#include "base/log.h"
#include "base/map.h"
#include "targets/postgres/view_refresh.h"

#include <string.h>

/* Each one with itself and all those that it reads, through plain views too. One comes after all
 * that it reads. */
static const char reads_query[] =
    "WITH RECURSIVE reads (view, rel, depth) AS ("
    "  SELECT oid, oid, 0 FROM pg_class WHERE relkind = 'm'"
    " UNION"
    "  SELECT view, refobjid, depth + 1 FROM reads JOIN pg_rewrite r ON ev_class = rel"
    "  JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid"
    "  WHERE refclassid = 'pg_class'::regclass AND refobjid <> rel AND depth < 100),"
    " ranked AS (SELECT view, max(depth) AS rank FROM reads GROUP BY view)"
    "SELECT DISTINCT view::regclass::text, rel::regclass::text, rank FROM reads JOIN ranked"
    " USING (view) JOIN pg_class c ON c.oid = rel AND c.relkind = 'm' ORDER BY 3, 1";

static bool is_populated(const struct facts *samples, const char *view)
{
    return facts_find(samples, FACT_POPULATED, "", view) != NULL;
}

/* In order. */
struct views {
    const char **names;
    size_t count;
    struct map needed; /* The populated ones, and those that they read. */
};

static bool list_views(struct sql *db, const struct facts *samples, struct arena *arena,
                       struct views *views, struct error *err)
{
    struct sql_rows *rows = sql_query(db, reads_query, NULL, err);
    views->names = (const char **)arena_alloc(arena, sql_rows_count(rows), sizeof(const char *));
    while (sql_rows_next(rows)) {
        const char *view = sql_rows_text(rows, 0);
        const char *read = sql_rows_text(rows, 1);
        if (strcmp(view, read) == 0) {
            views->names[views->count++] = arena_strdup(arena, view);
        }
        if (is_populated(samples, view)) {
            map_put(&views->needed, read, strlen(read), views);
        }
    }
    return sql_rows_end(rows);
}

static bool is_needed(const struct views *views, const char *name)
{
    return map_get(&views->needed, name, strlen(name)) != NULL;
}

bool pg_refresh_views(struct sql *db, const struct facts *samples, bool is_repeat,
                      struct arena *arena, struct promotion *promotion, struct error *err)
{
    struct views views = {0};
    bool ok = list_views(db, samples, arena, &views, err);
    for (size_t i = 0; ok && !is_repeat && i < views.count; i++) {
        if (is_needed(&views, views.names[i])) {
            log_info("refreshing materialized view %s", views.names[i]);
            ok = pg_view_refresh(db, views.names[i], true, err);
        }
    }
    promotion->views = views.names;
    promotion->view_count = views.count;
    promotion->stale_views = (const char **)arena_alloc(arena, views.count, sizeof(const char *));
    for (size_t i = 0; ok && i < views.count; i++) {
        const char *name = views.names[i];
        if (!is_populated(samples, name)) {
            promotion->stale_views[promotion->stale_view_count++] = name;
            /* The source emptied it after a view that reads it was refreshed. */
            ok = is_repeat || !is_needed(&views, name) || pg_view_refresh(db, name, false, err);
        }
    }
    map_free(&views.needed, NULL);
    return ok;
}
