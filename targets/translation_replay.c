#include "targets/translation_replay.h"

#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "db/portable_json.h"
#include "db/token.h"

#include <string.h>

struct replay {
    struct target *target;
    const struct alterer *alterer;
    const struct schema_change *change;
    struct portable_schema schema;
};

bool translation_check_unused(struct target *target, const char *table, struct error *err)
{
    bool has_rows = false;
    if (!target->ops->load->has_rows(target, table, &has_rows, err)) {
        return false;
    }
    if (has_rows) {
        error_record(err, ERROR_FAILED, "the target already has a table %s, with rows", table);
        return error_hint(err, "rename or drop it there");
    }
    return true;
}

static bool has_table(const struct replay *replay, const char *table, bool *exists,
                      struct error *err)
{
    return replay->target->ops->load->translator->has_table(replay->target, table, exists, err);
}

/* The target lacks tables that the group ignores, and those that are yet to be loaded. */
static bool drop_or_rename(const struct replay *replay, const struct schema_effect *effect,
                           struct error *err)
{
    bool exists = false;
    bool is_drop = effect->kind == EFFECT_TABLE_DROPPED;
    struct buf sql = {0};
    buf_add_format(&sql, "%s TABLE %s", is_drop ? "DROP" : "ALTER", replay->alterer->schema_prefix);
    buf_add_quoted(&sql, effect->table, '"');
    buf_add_text(&sql, is_drop ? "" : " RENAME TO ");
    bool ok = has_table(replay, effect->table, &exists, err) &&
              (!exists || ((is_drop || replay->alterer->write_name(&sql, effect->new_name, err)) &&
                           sql_script(replay->target->db, buf_text(&sql), err)));
    buf_free(&sql);
    return ok || error_wrap(err, "table %s", effect->table);
}

static bool refuse_moved_rows(const struct replay *replay, const char *table, struct error *err)
{
    bool exists = false;
    if (!has_table(replay, table, &exists, err)) {
        return false;
    }
    if (exists) {
        error_record(err, ERROR_FAILED,
                     "table %s has gained or lost a partition, whose rows were not sent", table);
        return error_hint(err, TRANSLATION_LOAD_HINT);
    }
    return true;
}

/* No description shows that a type's values are now spelled otherwise. */
static bool respells_values(const char *statement)
{
    struct token last = token_next(&statement);
    for (struct token token; (token = token_next(&statement)).size > 0; last = token) {
        if ((token_is(last, "RENAME") && token_is(token, "VALUE")) ||
            ((token_is(last, "ADD") || token_is(last, "DROP")) && token_is(token, "ATTRIBUTE"))) {
            return true;
        }
    }
    return false;
}

bool translation_moves_rows(const struct schema_effect *effect)
{
    return effect->kind == EFFECT_TABLE_ALTERED && text_equal(effect->detail, "partition");
}

bool translation_respells_values(const struct schema_change *change,
                                 const struct schema_effect *effect)
{
    return effect->kind == EFFECT_OTHER && strstr(effect->detail, "type") != NULL &&
           respells_values(change->statement);
}

static bool take_effect(const struct replay *replay, const struct schema_effect *effect,
                        struct error *err)
{
    struct target *target = replay->target;
    if (translation_moves_rows(effect)) {
        return refuse_moved_rows(replay, effect->table, err);
    }
    if (translation_respells_values(replay->change, effect)) {
        error_record(err, ERROR_FAILED, "the values of type %s have changed, and were not sent",
                     effect->name);
        return error_hint(err, "skip the transaction, and load with --truncate");
    }
    if (effect->kind == EFFECT_OTHER) {
        log_warning("not translated: a change to %s %s", effect->detail, effect->name);
    } else if (effect->kind == EFFECT_ROWS_NOT_SENT && target->diverged == NULL) {
        target->diverged = mem_format("a statement changed rows of table %s that were not sent: "
                                      "load that table again",
                                      effect->table);
    }
    return (effect->kind != EFFECT_TABLE_DROPPED && effect->kind != EFFECT_TABLE_RENAMED) ||
           drop_or_rename(replay, effect, err);
}

/* Leaves *table NULL if the change has no such description. */
static bool read_description(struct replay *replay, const char *kind, const char *name,
                             struct portable_table **table, struct error *err)
{
    const struct schema_change *change = replay->change;
    for (const struct fact *fact = change->facts; fact < change->facts + change->fact_count;
         fact++) {
        if (text_equal(fact->kind, kind) && text_equal(fact->name, name)) {
            *table = portable_json_read(fact->value, replay->alterer->source_dialect,
                                        &replay->schema.arena);
            if (*table == NULL) {
                return error_set(err, ERROR_INCONSISTENT, "its description cannot be read");
            }
            (*table)->name = name;
        }
    }
    return true;
}

static bool has_index(const struct portable_table *table, const char *name)
{
    const struct portable_index *index = table->indexes;
    while (index != NULL && !text_equal(index->name, name)) {
        index = index->next;
    }
    return index != NULL;
}

static void note_omissions(struct replay *replay, const struct portable_table *after)
{
    const struct schema_change *change = replay->change;
    for (size_t i = 0; i < change->effect_count; i++) {
        const struct schema_effect *effect = &change->effects[i];
        if (effect->kind == EFFECT_INDEX_CREATED && text_equal(effect->table, after->name) &&
            !has_index(after, effect->name)) {
            portable_omit(&replay->schema, after->name, "index %s", effect->name);
        }
    }
    for (const struct fact *fact = change->facts; fact < change->facts + change->fact_count;
         fact++) {
        if (text_equal(fact->kind, FACT_OMISSION) && text_equal(fact->parent, after->name)) {
            portable_omit(&replay->schema, after->name, "%s", fact->name);
        }
    }
}

static bool translate_table(struct replay *replay, const char *name, struct error *err)
{
    struct alteration alteration = {
        replay->target,
        replay->alterer,
        &replay->schema,
        .rows_follow = schema_change_has_effect(replay->change, EFFECT_ROWS_REPLACED, name),
        .rows_are_due = schema_change_has_effect(replay->change, EFFECT_ROWS_NOT_SENT, name),
    };
    bool exists = false;
    bool ok = read_description(replay, FACT_TABLE_BEFORE, name, &alteration.before, err) &&
              read_description(replay, FACT_TABLE_AFTER, name, &alteration.after, err) &&
              has_table(replay, name, &exists, err);
    if (ok && schema_change_has_effect(replay->change, EFFECT_TABLE_CREATED, name)) {
        ok = exists ? translation_check_unused(replay->target, name, err)
                    : alteration_create(&alteration, err);
    } else if (ok && exists && alteration.before != NULL) {
        ok = alteration_alter(&alteration, err);
    }
    if (ok && alteration.after != NULL) {
        note_omissions(replay, alteration.after);
    }
    buf_free(&alteration.sql);
    return ok || error_wrap(err, "table %s", name);
}

bool translation_replay(struct target *target, const struct alterer *alterer,
                        const struct schema_change *change, struct error *err)
{
    struct replay replay = {target, alterer, .change = change};
    bool ok = true;
    for (size_t i = 0; ok && i < change->effect_count; i++) {
        ok = take_effect(&replay, &change->effects[i], err);
    }
    for (size_t i = 0; ok && i < change->fact_count; i++) {
        ok = !text_equal(change->facts[i].kind, FACT_TABLE_AFTER) ||
             translate_table(&replay, change->facts[i].name, err);
    }
    for (size_t i = 0; ok && i < replay.schema.omission_count; i++) {
        log_warning("not translated, in table %s: %s", replay.schema.omissions[i].table,
                    replay.schema.omissions[i].what);
    }
    portable_free(&replay.schema);
    return ok;
}
