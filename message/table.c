#include "message/table.h"

#include "base/arena.h"
#include "base/buf.h"
#include "base/map.h"
#include "base/mem.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct table_set {
    pthread_mutex_t mutex;
    struct map by_key;
    struct arena arena;
    struct buf key; /* Scratch. */
};

struct table_set *table_set_new(void)
{
    struct table_set *set = mem_zeroed(1, sizeof *set);
    pthread_mutex_init(&set->mutex, NULL);
    return set;
}

void table_set_free(struct table_set *set)
{
    if (!set) {
        return;
    }
    pthread_mutex_destroy(&set->mutex);
    map_free(&set->by_key, NULL);
    arena_free(&set->arena);
    buf_free(&set->key);
    free(set);
}

/* Each string keeps its NUL, so that no two descriptions share a key. */
static void build_key(struct buf *key, const struct table *table)
{
    key->size = 0;
    buf_add(key, table->name, strlen(table->name) + 1);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        buf_add(key, column->name, strlen(column->name) + 1);
        buf_add(key, column->type, strlen(column->type) + 1);
    }
}

static struct table *copy_table(struct arena *arena, const struct table *table, size_t id)
{
    struct column *columns = arena_alloc(arena, table->column_count, sizeof *columns);
    for (size_t i = 0; i < table->column_count; i++) {
        columns[i].name = arena_strdup(arena, table->columns[i].name);
        columns[i].type = arena_strdup(arena, table->columns[i].type);
    }
    struct table *copy = arena_alloc(arena, 1, sizeof *copy);
    *copy = (struct table){arena_strdup(arena, table->name), columns, table->column_count, id};
    return copy;
}

const struct table *table_set_intern(struct table_set *set, const struct table *table)
{
    pthread_mutex_lock(&set->mutex);
    build_key(&set->key, table);
    struct table *kept = map_get(&set->by_key, set->key.data, set->key.size);
    if (!kept) {
        kept = copy_table(&set->arena, table, set->by_key.count);
        map_put(&set->by_key, set->key.data, set->key.size, kept);
    }
    pthread_mutex_unlock(&set->mutex);
    return kept;
}

struct table table_with_rowid(const struct table *table, struct arena *arena)
{
    size_t count = table->column_count;
    struct column *columns = arena_alloc(arena, count + 1, sizeof *columns);
    for (size_t i = 0; i < count; i++) {
        columns[i] = table->columns[i];
    }
    columns[count] = (struct column){TABLE_ROWID_COLUMN, "INTEGER"};
    return (struct table){table->name, columns, count + 1, table->id};
}
