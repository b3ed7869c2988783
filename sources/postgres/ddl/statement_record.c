#include "sources/postgres/ddl/statement_record.h"

#include "base/mem.h"
#include "base/text.h"
#include "sources/postgres/ddl/effects.h"
#include "sources/postgres/ddl/replay_text.h"
#include "sources/postgres/json_facts.h"

#include <stdlib.h>
#include <string.h>

#define CONTEXT_START "SQL statement \""

static void forget_text(struct statement_reader *reader)
{
    split_free(&reader->statements);
    free(reader->text);
    free(reader->text_id);
    reader->text = reader->text_id = NULL;
}

void statement_reader_reset(struct statement_reader *reader)
{
    forget_text(reader);
    json_decref(reader->dropped);
    reader->dropped = NULL;
}

static struct lexer lexer_for(const json_t *record, const char *text)
{
    const char *conforms =
        fact_text(json_object_get(record, "settings"), "standard_conforming_strings");
    return (struct lexer){.at = text, .has_escapes = text_equal(conforms, "off")};
}

static void learn_text(struct statement_reader *reader, const json_t *record,
                       const struct value *text)
{
    struct buf copy = {0};
    buf_add(&copy, text->data, text->size);
    forget_text(reader);
    reader->text = buf_take(&copy);
    reader->text_id = mem_strdup(fact_text(record, "text_id"));
    struct lexer lexer = lexer_for(record, reader->text);
    lexer.is_in_context = fact_is(record, "is_nested");
    if (lexer.is_in_context) {
        bool is_quoted = text_starts_with(lexer.at, CONTEXT_START);
        lexer.at = is_quoted ? lexer.at + strlen(CONTEXT_START) : "";
    }
    split_text(lexer, &reader->statements);
}

static bool fits_tag(const struct statement *statement, const json_t *record)
{
    const char *tag = fact_text_or_empty(record, "tag");
    char *verb = mem_format("%.*s", (int)strcspn(tag, " "), tag);
    bool fits = statement_has(statement, 0, verb);
    free(verb);
    return fits;
}

static bool is_same(const struct statement *a, const struct statement *b)
{
    bool is = a->count == b->count;
    for (size_t i = 0; is && i < a->count; i++) {
        is = a->tokens[i].size == b->tokens[i].size &&
             memcmp(a->tokens[i].text, b->tokens[i].text, a->tokens[i].size) == 0;
    }
    return is;
}

/* The record has the bodies of all functions in language sql that have the caller's name. Those
 * that could have run the statement must agree on it. The result is among `all`. */
static const struct statement *find_in_bodies(const json_t *record, struct statements *all)
{
    const json_t *bodies = json_object_get(record, "bodies");
    for (size_t i = 0; i < json_array_size(bodies); i++) {
        const char *body = json_string_value(json_array_get(bodies, i));
        split_text(lexer_for(record, body != NULL ? body : ""), all);
    }
    const struct statement *found = NULL;
    for (size_t i = 0; i < all->count; i++) {
        const struct statement *each = &all->items[i];
        if ((int64_t)each->number == fact_int(record, "number") && fits_tag(each, record)) {
            if (found != NULL && !is_same(found, each)) {
                return NULL;
            }
            found = each;
        }
    }
    return found;
}

/* A function may run its text many times over, and the count goes on. */
static const struct statement *find_statement(const struct statement_reader *reader,
                                              const json_t *record)
{
    const struct statements *all = &reader->statements;
    int64_t ordinal = fact_int(record, "ordinal");
    if (all->count == 0 || ordinal < 1 || (all->discards_sequences && all->count > 1) ||
        !text_equal(reader->text_id, fact_text(record, "text_id"))) {
        return NULL;
    }
    size_t index = (size_t)ordinal - 1;
    index %= fact_is(record, "is_nested") || all->count == 1 ? all->count : SIZE_MAX;
    return index < all->count && fits_tag(&all->items[index], record) ? &all->items[index] : NULL;
}

static const char *explain_unknown(const struct statement_reader *reader, const json_t *record,
                                   struct arena *arena)
{
    const char *failure = fact_text(record, "failure");
    if (failure != NULL) {
        return arena_format(arena, "unknown change: Lockstep's trigger at the source failed: %s",
                            failure);
    }
    if (fact_is(record, "is_nested") && reader->text != NULL &&
        !text_starts_with(reader->text, CONTEXT_START)) {
        return arena_format(arena, "unknown change: the source does not give the text of %.*s%s",
                            (int)strcspn(reader->text, "\n"), reader->text,
                            json_array_size(json_object_get(record, "bodies")) > 1
                                ? ", and the functions of that name differ there"
                                : "");
    }
    return "unknown change: the statement could not be found in what its session had sent";
}

/* A statement that the trigger has written names everything in full. */
static void read_settings(struct schema_change *change, const json_t *record, bool is_written,
                          struct arena *arena)
{
    json_t *all = json_object_get(record, "settings");
    struct schema_setting *settings =
        arena_alloc(arena, json_object_size(all) + 1, sizeof *settings);
    const char *name = NULL;
    json_t *value = NULL;
    change->settings = settings;
    change->setting_count = 0;
    json_object_foreach(all, name, value)
    {
        const char *text = json_string_value(value);
        if (is_written && text_equal(name, "search_path")) {
            text = "pg_catalog";
        } else if (is_written && text_equal(name, "standard_conforming_strings")) {
            text = "on";
        }
        if (text != NULL) {
            settings[change->setting_count++] = (struct schema_setting){name, text};
        }
    }
}

static bool send(const struct schema_change *schema, const struct change_sink *sink,
                 struct table_set *tables, struct error *err)
{
    struct change change = change_of_schema(schema, tables);
    return sink->change(sink->context, &change, err);
}

bool statement_record_send(struct statement_reader *reader, const json_t *record,
                           const struct value *text, const struct change_sink *sink,
                           struct table_set *tables, struct error *err)
{
    if (text != NULL) {
        learn_text(reader, record, text);
    }
    struct arena arena = {0};
    struct buf replay = {0};
    struct effects effects = {0};
    struct schema_change change = {.dialect = "PostgreSQL", .role = fact_text(record, "role")};
    const char *written = fact_text(record, "statement");
    struct statements in_bodies = {0};
    const struct statement *statement = NULL;
    if (written == NULL) {
        statement = json_object_get(record, "bodies") != NULL ? find_in_bodies(record, &in_bodies)
                                                              : find_statement(reader, record);
    }
    if (statement != NULL) {
        replay_text_add(&replay, statement, record, reader->dropped);
    } else if (written != NULL) {
        buf_add_text(&replay, written);
    } else {
        const char *tag = fact_text(record, "tag");
        buf_add_text(&replay, tag != NULL ? tag : "unknown");
        change.refusal = explain_unknown(reader, record, &arena);
    }
    effects_read(&effects, record, reader->dropped,
                 statement != NULL && replay_text_only_casts(statement));
    read_settings(&change, record, written != NULL, &arena);
    change.statement = buf_text(&replay);
    change.effects = effects.items;
    change.effect_count = effects.count;
    change.facts = effects.facts.items;
    change.fact_count = effects.facts.count;
    bool ok = replay.size == 0 || send(&change, sink, tables, err);

    const char *checks = fact_text(record, "checks");
    if (ok && checks != NULL && statement != NULL && replay_text_detaches_concurrently(statement)) {
        change = (struct schema_change){change.dialect, checks, .role = change.role};
        read_settings(&change, record, true, &arena);
        ok = send(&change, sink, tables, err);
    }
    json_decref(reader->dropped);
    reader->dropped = NULL;
    effects_free(&effects);
    split_free(&in_bodies);
    buf_free(&replay);
    arena_free(&arena);
    return ok;
}
