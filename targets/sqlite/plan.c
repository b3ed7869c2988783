#include "targets/sqlite/plan.h"

#include "base/mem.h"
#include "base/text.h"
#include "message/carried_definition.h"

#include <stdlib.h>
#include <string.h>

/* Rows that leave out different columns could otherwise call for statements without end. */
#define MAX_STATEMENTS 2048

static size_t shape_size(const struct plan *plan)
{
    return plan->source->column_count + 2;
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

void plan_cache_clear(struct plan_cache *cache)
{
    for (size_t i = 0; i < cache->capacity; i++) {
        if (cache->plans[i] != NULL) {
            map_free(&cache->plans[i]->statements, finalize);
        }
    }
    free((void *)cache->plans);
    arena_free(&cache->arena);
    *cache = (struct plan_cache){0};
}

static struct plan *make_plan(struct arena *arena, struct sql *db, const struct table *source,
                              struct error *err)
{
    struct plan *plan = arena_alloc(arena, 1, sizeof *plan);
    if (!layout_read(db, source, arena, &plan->layout, err)) {
        return NULL;
    }
    plan->source = source;
    plan->shape = arena_alloc(arena, shape_size(plan), 1);
    plan->last_shape = arena_alloc(arena, shape_size(plan), 1);
    plan->columns = arena_alloc(arena, source->column_count, sizeof *plan->columns);
    plan->in_primary_key = arena_alloc(arena, source->column_count, sizeof *plan->in_primary_key);
    for (size_t i = 0; i < source->column_count; i++) {
        plan->columns[i].target = layout_find(&plan->layout, source->columns[i].name);
        plan->in_primary_key[i] =
            plan->columns[i].target != NULL && plan->columns[i].target->in_primary_key;
        const char *type = source->columns[i].type;
        plan->columns[i].form = convert_text_form(type);
        plan->columns[i].unsure_type =
            type_has_no_schema(type) || text_equal(type, TYPE_BYTES_OR_TEXT) ? type : NULL;
    }
    size_t last = source->column_count - 1;
    plan->has_rowid = source->column_count > 0 && plan->columns[last].target == NULL &&
                      strcmp(source->columns[last].name, TABLE_ROWID_COLUMN) == 0;
    plan->is_counter = source->column_count == 1 && plan->columns[0].target == NULL &&
                       strcmp(source->columns[0].name, TABLE_COUNTER_COLUMN) == 0;
    if (plan->has_rowid) {
        plan->columns[last].target = plan->layout.bare_rowid;
    }
    return plan;
}

struct plan *plan_for(struct plan_cache *cache, struct sql *db, const struct table *source,
                      struct error *err)
{
    if (cache->statement_count >= MAX_STATEMENTS) {
        plan_cache_clear(cache);
    }
    if (source->id >= cache->capacity) {
        size_t known = cache->capacity;
        cache->plans = (struct plan **)mem_grow((void *)cache->plans, &cache->capacity,
                                                source->id + 1, sizeof(struct plan *));
        for (size_t i = known; i < cache->capacity; i++) {
            cache->plans[i] = NULL;
        }
    }
    if (cache->plans[source->id] == NULL) {
        cache->plans[source->id] = make_plan(&cache->arena, db, source, err);
    }
    return cache->plans[source->id];
}

static unsigned char use_of(const struct plan *plan, const struct change *change, size_t i)
{
    unsigned char use = 0;
    if (change->key != NULL && change->key[i].kind != VALUE_ABSENT) {
        use = change->key[i].kind == VALUE_NULL ? USE_MATCH_NULL : USE_MATCH;
    }
    if (change->row == NULL || change->row[i].kind == VALUE_ABSENT) {
        return use;
    }
    /* Setting a key to itself would still cost a delete and an insert. */
    const struct layout_column *target = plan->columns[i].target;
    bool needless = (use != 0 && value_is_same(&change->key[i], &change->row[i])) ||
                    (target != NULL && target->generated);
    return needless ? use : use | USE_WRITE;
}

static sqlite3_stmt *prepare(struct sql *db, const struct plan *plan, enum change_op op,
                             bool replace, struct error *err)
{
    struct buf text = {0};
    sqlite3_stmt *statement = NULL;
    if (plan_write_sql(plan, op, replace, &text, err) &&
        sqlite3_prepare_v3(sqlite_handle(db), buf_text(&text), -1, SQLITE_PREPARE_PERSISTENT,
                           &statement, NULL) != SQLITE_OK) {
        sqlite_fail(db, err);
        error_record_context(err, "table %s", plan->layout.name);
    }
    buf_free(&text);
    return statement;
}

sqlite3_stmt *plan_statement(struct plan_cache *cache, struct sql *db, struct plan *plan,
                             const struct change *change, enum plan_attempt attempt,
                             struct error *err)
{
    bool replace = attempt == ATTEMPT_REPLACE;
    size_t count = plan->source->column_count;
    for (size_t i = 0; i < count; i++) {
        plan->shape[i] = use_of(plan, change, i);
    }
    if (plan->has_rowid && (attempt != ATTEMPT_WITH_ROWID || plan->layout.bare_rowid == NULL)) {
        plan->shape[count - 1] = 0;
    }
    plan->shape[count] = (unsigned char)change->op;
    plan->shape[count + 1] = replace;
    size_t size = shape_size(plan);
    if (memcmp(plan->shape, plan->last_shape, size) == 0) {
        return plan->last;
    }
    sqlite3_stmt *statement = map_get(&plan->statements, plan->shape, size);
    if (statement == NULL) {
        statement = prepare(db, plan, change->op, replace, err);
        if (statement == NULL) {
            return NULL;
        }
        map_put(&plan->statements, plan->shape, size, statement);
        cache->statement_count++;
    }
    memcpy(plan->last_shape, plan->shape, size);
    plan->last = statement;
    return statement;
}
