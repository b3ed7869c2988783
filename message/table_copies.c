#include "message/table_copies.h"

#include <stdlib.h>
#include <string.h>

void table_copies_free(struct table_copies *copies)
{
    for (size_t i = 0; i < copies->count; i++) {
        free(copies->items[i].table);
    }
    free(copies->items);
    *copies = (struct table_copies){0};
}

static int compare_name(const void *name, const void *copy)
{
    return strcmp(name, ((const struct table_copy *)copy)->table);
}

const struct table_copy *table_copies_find(const struct table_copies *copies, const char *table)
{
    if (copies->count == 0) {
        return NULL;
    }
    return bsearch(table, copies->items, copies->count, sizeof *copies->items, compare_name);
}

lsn_t table_copies_schema_lsn(const struct table_copies *copies)
{
    const struct table_copy *copy = table_copies_find(copies, SCHEMA_COPY);
    return copy != NULL ? copy->lsn : LSN_NONE;
}

const struct table_copy *table_copies_latest(const struct table_copies *copies)
{
    const struct table_copy *latest = NULL;
    for (size_t i = 0; i < copies->count; i++) {
        if (latest == NULL || copies->items[i].lsn > latest->lsn) {
            latest = &copies->items[i];
        }
    }
    return latest;
}
