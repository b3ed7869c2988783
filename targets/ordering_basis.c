#include "targets/ordering_basis.h"

#include "base/map.h"
#include "base/mem.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct ordering_basis {
    pthread_mutex_t mutex;
    struct map indexes; /* Of int64_t, by table name. */
};

struct ordering_basis *ordering_basis_new(void)
{
    struct ordering_basis *basis = mem_zeroed(1, sizeof *basis);
    pthread_mutex_init(&basis->mutex, NULL);
    return basis;
}

void ordering_basis_free(struct ordering_basis *basis)
{
    if (basis != NULL) {
        map_free(&basis->indexes, free);
        pthread_mutex_destroy(&basis->mutex);
        free(basis);
    }
}

void ordering_basis_clear(struct ordering_basis *basis)
{
    if (basis != NULL) {
        pthread_mutex_lock(&basis->mutex);
        map_free(&basis->indexes, free);
        pthread_mutex_unlock(&basis->mutex);
    }
}

void ordering_basis_note(struct ordering_basis *basis, const char *table, int64_t indexes)
{
    if (basis == NULL) {
        return;
    }
    pthread_mutex_lock(&basis->mutex);
    if (map_get(&basis->indexes, table, strlen(table)) == NULL) {
        int64_t *noted = mem_alloc(sizeof *noted);
        *noted = indexes;
        map_put(&basis->indexes, table, strlen(table), noted);
    }
    pthread_mutex_unlock(&basis->mutex);
}

bool ordering_basis_check(struct ordering_basis *basis, const char *table, int64_t indexes,
                          bool has_trigger, struct error *err)
{
    if (basis == NULL) {
        return true;
    }
    pthread_mutex_lock(&basis->mutex);
    const int64_t *noted = map_get(&basis->indexes, table, strlen(table));
    bool holds = noted == NULL || (*noted == indexes && !has_trigger);
    pthread_mutex_unlock(&basis->mutex);
    return holds ||
           error_set(err, ERROR_FENCED,
                     "table %s has new indexes or triggers, which change what may go in parallel",
                     table);
}
