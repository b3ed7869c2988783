#include "targets/missing_tables.h"

#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "message/carried_definition.h"
#include "targets/backend.h"
#include "targets/loading.h"

#include <string.h>
#include <strings.h>

/* Start from {0} and the first two; free the arena. */
struct survey {
    struct target *target;
    const struct table *table;
    struct carried_definition definition;
    bool exists;
    bool *is_held;       /* For each of the source's columns. */
    bool has_own_column; /* The target has one that the source lacks: it may have been renamed. */
    struct arena arena;
};

static size_t find_column(const struct survey *survey, const char *name)
{
    bool folds_case = survey->target->ops->traits.folds_case;
    size_t at = 0;
    while (at < survey->definition.column_count &&
           (folds_case ? strcasecmp : strcmp)(survey->table->columns[at].name, name) != 0) {
        at++;
    }
    return at;
}

static bool look(struct survey *survey, struct error *err)
{
    if (!carried_definition_read(survey->table, &survey->arena, &survey->definition)) {
        return error_set(err, ERROR_FAILED, "its definition cannot be read");
    }
    size_t count = survey->definition.column_count;
    struct sql_rows *rows =
        survey->target->ops->maker->list_columns(survey->target, survey->table->name, err);
    survey->is_held = arena_alloc(&survey->arena, count + 1, sizeof(bool));
    survey->exists = false;
    while (sql_rows_next(rows)) {
        survey->exists = true;
        survey->is_held[find_column(survey, sql_rows_text(rows, 0))] = true;
    }
    survey->has_own_column = survey->is_held[count];
    return sql_rows_end(rows);
}

static bool may_add(const struct survey *survey, size_t column)
{
    return !survey->is_held[column] && !survey->definition.is_filled[column] &&
           !survey->has_own_column && !survey->target->keeps_columns;
}

static bool has_work(const struct survey *survey)
{
    bool has = false;
    for (size_t i = 0; i < survey->definition.column_count; i++) {
        has |= !survey->exists || may_add(survey, i);
    }
    return has;
}

/* Only the key is NOT NULL: nothing would tell us when another column stops being so, or goes. */
static bool create(struct survey *survey, struct error *err)
{
    const struct carried_definition *carried = &survey->definition;
    bool *not_null = arena_alloc(&survey->arena, carried->column_count, sizeof(bool));
    for (size_t i = 0; i < carried->key_count; i++) {
        not_null[carried->key[i]] = true;
    }
    const struct definition definition = {
        .table = {survey->table->name, survey->table->columns,
                  .column_count = carried->column_count},
        .key = carried->key,
        .key_count = carried->key_count,
        .not_null = not_null,
    };
    return survey->target->ops->maker->create_table(
        survey->target, portable_from_definition(&definition, &survey->arena), carried->schema_size,
        err);
}

/* The source may have filled its older rows by a default that it has since dropped. */
static bool doubt_older_rows(const struct survey *survey, const char *column, struct error *err)
{
    struct target *target = survey->target;
    bool has_rows = false;
    if (!target_has_rows(target, survey->table->name, &has_rows, err)) {
        return false;
    }
    if (has_rows && target->diverged == NULL) {
        target->diverged = mem_format("column %s was added to table %s with NULL in its older "
                                      "rows, and the stream cannot say that the source's have NULL",
                                      column, survey->table->name);
        log_warning("%s; if they have, run: lockstep modify %s trust", target->diverged,
                    target->group);
    }
    return true;
}

static bool add_columns(const struct survey *survey, struct error *err)
{
    const struct table *table = survey->table;
    for (size_t i = 0; i < survey->definition.column_count; i++) {
        if (!may_add(survey, i)) {
            continue;
        }
        if (!doubt_older_rows(survey, table->columns[i].name, err) ||
            !survey->target->ops->maker->add_column(survey->target, table->name, &table->columns[i],
                                                    err)) {
            return error_wrap(err, "adding column %s", table->columns[i].name);
        }
    }
    return true;
}

/* Another connection may have done the work by the time that we are let in. */
static bool provide(struct survey *survey, bool adds_columns, struct error *err)
{
    if (!look(survey, err)) {
        return false;
    }
    if (!has_work(survey) || (survey->exists && !adds_columns)) {
        return true;
    }
    if (!survey->target->ops->maker->prepare(survey->target, err) || !look(survey, err)) {
        return false;
    }
    if (survey->exists) {
        return !adds_columns || add_columns(survey, err);
    }
    survey->exists = true;
    return create(survey, err) || error_wrap(err, "creating it");
}

bool missing_tables_is_due(const struct target *target, const struct table *table)
{
    return !(table->id < target->provided.size && target->provided.data[table->id] != 0) &&
           target->ops->maker != NULL && table_carries_definition(table);
}

bool missing_tables_provide(struct target *target, const struct table *table, bool *exists,
                            struct error *err)
{
    struct survey survey = {target, .table = table};
    bool ok = target_flush(target, err) &&
              (provide(&survey, true, err) || error_wrap(err, "table %s", table->name));
    *exists = survey.exists;
    arena_free(&survey.arena);
    while (target->provided.size <= table->id) {
        buf_add_char(&target->provided, 0);
    }
    target->provided.data[table->id] = (char)(ok && *exists);
    return ok;
}

bool missing_tables_create_ahead(struct target *target, const struct table *table,
                                 bool *is_truncate, struct error *err)
{
    bool is_due = target->ops->maker != NULL && table_carries_definition(table);
    *is_truncate = is_due && table->column_count == 1;
    if (!is_due || *is_truncate) {
        return true;
    }
    struct survey survey = {target, .table = table};
    struct error failure = {0};
    bool ok = sql_begin(target->db, SQL_WRITE, &failure) &&
              sql_finish(target->db, provide(&survey, false, &failure), &failure);
    arena_free(&survey.arena);
    if (!ok && error_is_transient(&failure)) {
        *err = failure;
        return false;
    }
    return true;
}
