/* Takes one table from its description before a change to that after it. An index counts by its
 * columns, under any name. */
#include "base/text.h"
#include "targets/translation_replay.h"

#include <inttypes.h>
#include <strings.h>

void alteration_begin(struct alteration *alteration, const char *words)
{
    buf_add_format(&alteration->sql, "%s %s", words, alteration->alterer->schema_prefix);
    buf_add_quoted(&alteration->sql, alteration->after->name, '"');
}

bool alteration_run(struct alteration *alteration, struct error *err)
{
    struct buf *sql = &alteration->sql;
    bool ok = sql->size == 0 || sql_script(alteration->target->db, buf_text(sql), err);
    sql->size = 0;
    return ok;
}

static bool is_same_name(const struct alteration *alteration, const char *a, const char *b)
{
    return alteration->target->ops->traits.folds_case ? strcasecmp(a, b) == 0 : text_equal(a, b);
}

const struct portable_column *alteration_find_held(const struct alteration *alteration,
                                                   const char *name)
{
    for (size_t i = 0; i < alteration->held->column_count; i++) {
        if (is_same_name(alteration, alteration->held->columns[i].name, name)) {
            return &alteration->held->columns[i];
        }
    }
    return NULL;
}

/* Two of the source's indexes go by their columns' numbers, and one of the target's by names. */
static bool is_like(const struct alteration *alteration, const struct portable_index *a,
                    const struct portable_index *b, bool by_name)
{
    bool is_same = a->is_unique == b->is_unique && a->part_count == b->part_count &&
                   (by_name || a->is_primary == b->is_primary);
    for (size_t i = 0; is_same && i < a->part_count; i++) {
        const struct portable_index_part *x = &a->parts[i];
        const struct portable_index_part *y = &b->parts[i];
        is_same = (x->descending == y->descending || a->is_primary) &&
                  (by_name ? is_same_name(alteration, x->column->name, y->column->name)
                           : x->column->number == y->column->number && x->equality == y->equality);
    }
    return is_same;
}

static bool has_like(const struct alteration *alteration, const struct portable_table *table,
                     const struct portable_index *index, bool by_name)
{
    const struct portable_index *other = table->indexes;
    while (other != NULL && !((!by_name || other->is_primary == index->is_primary) &&
                              is_like(alteration, index, other, by_name))) {
        other = other->next;
    }
    return other != NULL;
}

static bool has_key_of_after(const struct alteration *alteration,
                             const struct portable_table *table, bool by_name)
{
    const struct portable_index *key = portable_primary_key(alteration->after);
    return key != NULL ? has_like(alteration, table, key, by_name)
                       : portable_primary_key(table) == NULL;
}

bool alteration_changes_key(const struct alteration *alteration)
{
    return !has_key_of_after(alteration, alteration->before, false);
}

bool alteration_holds_key(const struct alteration *alteration)
{
    return has_key_of_after(alteration, alteration->held, true);
}

static bool read_held(struct alteration *alteration, struct portable_schema *own, struct error *err)
{
    portable_free(own);
    if (!portable_read(alteration->target->db, own, err)) {
        return false;
    }
    alteration->held = own->tables;
    while (alteration->held != NULL &&
           !is_same_name(alteration, alteration->held->name, alteration->after->name)) {
        alteration->held = alteration->held->next;
    }
    if (alteration->held == NULL) {
        error_record(err, ERROR_FAILED, "at the target it is no plain table");
        return error_hint(err, "make it one there");
    }
    return true;
}

static bool create_index(struct alteration *alteration, const struct portable_index *index,
                         struct error *err)
{
    struct target *target = alteration->target;
    const struct translator *translator = target->ops->load->translator;
    const char *name = NULL;
    if (object_list_has(&target->ignored, "index", alteration->after->name, index->name)) {
        return true;
    }
    if (!translator->name_index(target->db, index, &alteration->schema->arena, &name, err)) {
        return false;
    }
    translator->write_index(&alteration->sql, alteration->after, index, name, alteration->schema);
    return alteration_run(alteration, err) || error_wrap(err, "index %s", index->name);
}

bool alteration_create(struct alteration *alteration, struct error *err)
{
    const struct portable_table *table = alteration->after;
    bool ok = alteration->target->ops->load->translator->write_table(&alteration->sql, table,
                                                                     alteration->schema, err) &&
              alteration_run(alteration, err);
    for (const struct portable_index *index = table->indexes; ok && index; index = index->next) {
        ok = create_index(alteration, index, err);
    }
    return ok;
}

static bool drop_indexes(struct alteration *alteration, struct error *err)
{
    bool ok = true;
    for (const struct portable_index *held = alteration->held->indexes; ok && held;
         held = held->next) {
        const struct portable_index *old = alteration->before->indexes;
        while (old != NULL && (old->is_primary || !is_like(alteration, old, held, true) ||
                               has_like(alteration, alteration->after, old, false))) {
            old = old->next;
        }
        ok = old == NULL || held->is_primary ||
             alteration->alterer->drop_index(alteration, held, err);
    }
    return ok;
}

static bool is_new_index(const struct alteration *alteration, const struct portable_index *index)
{
    return !index->is_primary && !has_like(alteration, alteration->before, index, false);
}

static bool create_indexes(struct alteration *alteration, struct portable_schema *own,
                           struct error *err)
{
    bool ok = true;
    for (const struct portable_index *index = alteration->after->indexes; ok && index;
         index = index->next) {
        ok = !is_new_index(alteration, index) ||
             (read_held(alteration, own, err) &&
              (has_like(alteration, alteration->held, index, true) ||
               create_index(alteration, index, err)));
    }
    return ok;
}

static bool rename_column(struct alteration *alteration, const char *name, const char *new_name,
                          struct error *err)
{
    alteration_begin(alteration, "ALTER TABLE");
    buf_add_text(&alteration->sql, " RENAME COLUMN ");
    buf_add_quoted(&alteration->sql, name, '"');
    buf_add_text(&alteration->sql, " TO ");
    return alteration->alterer->write_name(&alteration->sql, new_name, err) &&
           alteration_run(alteration, err);
}

/* SQLite drops no column of a key. That only makes way, and goes when the table is redefined. */
static bool drop_column(struct alteration *alteration, const struct portable_column *column,
                        struct error *err)
{
    const struct portable_index *key = portable_primary_key(alteration->before);
    for (size_t i = 0; key != NULL && i < key->part_count; i++) {
        if (key->parts[i].column == column) {
            return rename_column(
                alteration, column->name,
                arena_format(&alteration->schema->arena, "(dropped %" PRId64 ")", column->number),
                err);
        }
    }
    alteration_begin(alteration, "ALTER TABLE");
    buf_add_text(&alteration->sql, " DROP COLUMN ");
    buf_add_quoted(&alteration->sql, column->name, '"');
    return alteration_run(alteration, err);
}

static bool alter_columns(struct alteration *alteration, struct error *err)
{
    const struct portable_table *before = alteration->before;
    const struct portable_table *after = alteration->after;
    bool ok = true;
    for (const struct portable_column *old = before->columns;
         ok && old < before->columns + before->column_count; old++) {
        ok = portable_find_number(after, old->number) != NULL ||
             alteration_find_held(alteration, old->name) == NULL ||
             drop_column(alteration, old, err);
    }
    for (const struct portable_column *old = before->columns;
         ok && old < before->columns + before->column_count; old++) {
        const struct portable_column *now = portable_find_number(after, old->number);
        ok = now == NULL || text_equal(now->name, old->name) ||
             alteration_find_held(alteration, old->name) == NULL ||
             rename_column(alteration, old->name, now->name, err);
    }
    for (const struct portable_column *now = after->columns;
         ok && now < after->columns + after->column_count; now++) {
        bool is_made = alteration_find_held(alteration, now->name) != NULL &&
                       portable_find_column(before, now->name) == NULL;
        ok = portable_find_number(before, now->number) != NULL || is_made ||
             alteration->alterer->add_column(alteration, now, err) ||
             error_wrap(err, "column %s", now->name);
    }
    return ok;
}

/* Sets `needs_redefining`, and returns whether the old rows might be in the change's way. */
static bool compare(struct alteration *alteration)
{
    const struct portable_table *after = alteration->after;
    bool is_stricter = false;
    alteration->needs_redefining = alteration_changes_key(alteration);
    for (const struct portable_column *now = after->columns;
         now < after->columns + after->column_count; now++) {
        struct portable_column *old = portable_find_number(alteration->before, now->number);
        if (old != NULL && old->type_id != NULL && text_equal(old->type_id, now->type_id)) {
            old->type = now->type;
        }
        is_stricter = is_stricter || old == NULL;
        if (old != NULL &&
            (!text_equal(old->type, now->type) || old->not_null != now->not_null ||
             (old->sequence == NULL) != (now->sequence == NULL) ||
             (now->sequence == NULL && !text_equal(old->default_sql, now->default_sql)))) {
            alteration->needs_redefining = true;
        }
    }
    for (const struct portable_index *index = after->indexes; index; index = index->next) {
        is_stricter = is_stricter || is_new_index(alteration, index);
    }
    return is_stricter || alteration->needs_redefining;
}

bool alteration_alter(struct alteration *alteration, struct error *err)
{
    const struct alterer *alterer = alteration->alterer;
    struct portable_schema own = {0};
    bool is_emptied = compare(alteration) && alteration->rows_follow;
    bool ok = read_held(alteration, &own, err) &&
              (alterer->prepare == NULL || alterer->prepare(alteration, err));
    if (ok && is_emptied) {
        alteration_begin(alteration, "DELETE FROM");
    }
    ok = ok && alteration_run(alteration, err) && drop_indexes(alteration, err) &&
         alter_columns(alteration, err) &&
         (!alteration->needs_redefining || alterer->redefine(alteration, err)) &&
         create_indexes(alteration, &own, err);
    portable_free(&own);
    return ok;
}
