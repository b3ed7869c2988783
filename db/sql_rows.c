/* A query's result, copied out of the driver so that every dialect is read the same way. */
#include "base/arena.h"
#include "base/invariant.h"
#include "base/mem.h"
#include "base/timestamp.h"
#include "db/sql_backend.h"

#include <stdlib.h>

struct sql_rows {
    struct arena texts;
    size_t width;
    struct sql_arg *cells;
    size_t cell_count;
    size_t cell_capacity;
    size_t rows_read;
};

struct sql_rows *sql_rows_new(void)
{
    return mem_zeroed(1, sizeof(struct sql_rows));
}

void sql_rows_set_width(struct sql_rows *rows, size_t width)
{
    rows->width = width;
}

void sql_rows_add_cell(struct sql_rows *rows, struct sql_arg cell)
{
    if (cell.type != SQL_NULL) {
        cell.data = arena_copy(&rows->texts, cell.data, cell.size);
    }
    rows->cells = mem_grow(rows->cells, &rows->cell_capacity, rows->cell_count + 1, sizeof cell);
    rows->cells[rows->cell_count++] = cell;
}

void sql_rows_free(struct sql_rows *rows)
{
    if (rows != NULL) {
        arena_free(&rows->texts);
        free(rows->cells);
        free(rows);
    }
}

bool sql_rows_end(struct sql_rows *rows)
{
    bool has_run = rows != NULL;
    sql_rows_free(rows);
    return has_run;
}

size_t sql_rows_count(const struct sql_rows *rows)
{
    return rows != NULL && rows->width > 0 ? rows->cell_count / rows->width : 0;
}

size_t sql_rows_width(const struct sql_rows *rows)
{
    return rows->width;
}

bool sql_rows_next(struct sql_rows *rows)
{
    if (rows == NULL || rows->rows_read == sql_rows_count(rows)) {
        return false;
    }
    rows->rows_read++;
    return true;
}

static const struct sql_arg *cell_at(const struct sql_rows *rows, size_t column)
{
    INVARIANT(rows->rows_read > 0 && column < rows->width);
    return &rows->cells[(rows->rows_read - 1) * rows->width + column];
}

enum sql_type sql_rows_type(const struct sql_rows *rows, size_t column)
{
    return cell_at(rows, column)->type;
}

int64_t sql_rows_int(const struct sql_rows *rows, size_t column)
{
    return cell_at(rows, column)->integer;
}

double sql_rows_real(const struct sql_rows *rows, size_t column)
{
    return cell_at(rows, column)->real;
}

int64_t sql_rows_time(const struct sql_rows *rows, size_t column)
{
    const struct sql_arg *cell = cell_at(rows, column);
    int64_t time_us = 0;
    return cell->type != SQL_NULL && timestamp_parse(cell->data, cell->size, &time_us) ? time_us
                                                                                       : 0;
}

const char *sql_rows_text(const struct sql_rows *rows, size_t column)
{
    return cell_at(rows, column)->data;
}

const void *sql_rows_blob(const struct sql_rows *rows, size_t column, size_t *size)
{
    const struct sql_arg *cell = cell_at(rows, column);
    *size = cell->size;
    return cell->data;
}
