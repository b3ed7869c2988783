/* What travels to the standby site: tickets and notes. */
#include "channel/codec.h"

#include "base/mem.h"
#include "base/text.h"
#include "channel/protocol.h"

#include <string.h>

enum {
    TICKET_TEXT_MAX_SIZE = 300
};

static const char *const note_kinds[] = {
    [NOTE_SET_UP] = "set_up",       [NOTE_TABLES] = "tables",
    [NOTE_SLOT] = "slot",           [NOTE_SLOT_GONE] = "slot_gone",
    [NOTE_PROMOTION] = "promotion", [NOTE_CAPTURE] = "capture",
    [NOTE_SLOT_SIZE] = "slot_size", [NOTE_FINGERPRINT] = "fingerprint",
    [NOTE_COLUMNS] = "columns",     [NOTE_COLUMNS_AFTER_GAP] = "columns_after_gap",
    [NOTE_FACTS] = "facts",         [NOTE_AUDIT] = "audit",
    [NOTE_HEARD] = "heard",         [NOTE_BARRIER] = "barrier",
    [NOTE_POSITION] = "position",   [NOTE_FIRST_LOAD] = "first_load",
    [NOTE_DIVERGED] = "diverged",   [NOTE_COLUMNS_STREAMED] = "columns_streamed",
};

json_t *codec_from_ticket(const struct ticket *ticket)
{
    return json_pack("{ss so sI ss so sI sI}", "owner", ticket->owner, "label",
                     protocol_text(ticket->label), "serial", (json_int_t)ticket->serial, "role",
                     ticket->role == ROLE_SETUP ? "setup" : "producer", "name",
                     protocol_text(ticket->name), "routing", (json_int_t)ticket->routing,
                     "generation", (json_int_t)ticket->generation);
}

static bool is_short(const char *text)
{
    return text != NULL && strlen(text) <= TICKET_TEXT_MAX_SIZE;
}

bool codec_to_ticket(const json_t *json, struct ticket *ticket, struct error *err)
{
    const char *role = protocol_text_at(json, "role");
    *ticket = (struct ticket){
        .owner = protocol_text_at(json, "owner"),
        .label = protocol_text_at(json, "label"),
        .serial = protocol_int_at(json, "serial"),
        .role = text_equal(role, "setup") ? ROLE_SETUP : ROLE_PRODUCER,
        .name = protocol_text_at(json, "name"),
        .routing = protocol_int_at(json, "routing"),
        .generation = protocol_int_at(json, "generation"),
    };
    return (is_short(ticket->owner) && is_short(ticket->label) && is_short(ticket->name) &&
            (ticket->role == ROLE_SETUP || text_equal(role, "producer"))) ||
           protocol_malformed("a valid lease request", err);
}

/* Each fact is an array, as there can be very many. */
static json_t *from_facts(const struct facts_change *change)
{
    json_t *items = json_array();
    for (size_t i = 0; i < change->count; i++) {
        const struct fact *fact = &change->items[i];
        json_array_append_new(
            items, json_pack("[o o o o]", protocol_text(fact->kind), protocol_text(fact->parent),
                             protocol_text(fact->name), protocol_text(fact->value)));
    }
    json_t *kinds = json_array();
    for (size_t i = 0; i < change->kind_count; i++) {
        json_array_append_new(kinds, protocol_text(change->kinds[i]));
    }
    return json_pack("{so so}", "items", items, "kinds", kinds);
}

static const char *text_in(const json_t *array, size_t index)
{
    return json_string_value(json_array_get(array, index));
}

static bool to_facts(const json_t *json, struct arena *arena, struct facts_change *change)
{
    const json_t *items = json_object_get(json, "items");
    const json_t *names = json_object_get(json, "kinds");
    struct fact *facts = arena_alloc(arena, json_array_size(items), sizeof *facts);
    const char **kinds = (const char **)arena_alloc(arena, json_array_size(names), sizeof *kinds);
    *change = (struct facts_change){facts, json_array_size(items), kinds, json_array_size(names)};
    bool ok = true;
    for (size_t i = 0; ok && i < change->count; i++) {
        const json_t *item = json_array_get(items, i);
        facts[i] =
            (struct fact){text_in(item, 0), text_in(item, 1), text_in(item, 2), text_in(item, 3)};
        ok = facts[i].kind != NULL && facts[i].parent != NULL && facts[i].name != NULL;
    }
    for (size_t i = 0; ok && i < change->kind_count; i++) {
        kinds[i] = text_in(names, i);
        ok = kinds[i] != NULL;
    }
    return ok;
}

json_t *codec_from_note(const struct note *note)
{
    json_t *tables = json_array();
    for (size_t i = 0; i < note->table_count; i++) {
        json_array_append_new(tables,
                              json_pack("{so so}", "name", protocol_text(note->tables[i].name),
                                        "fingerprint", protocol_text(note->tables[i].fingerprint)));
    }
    return json_pack("{ss so so so so so so so so sI sI sI sb sb sb so}", "kind",
                     note_kinds[note->kind], "group", protocol_text(note->group), "name",
                     protocol_text(note->name), "tables", tables, "identity",
                     protocol_text(note->identity), "earlier", protocol_text(note->earlier),
                     "current", protocol_text(note->current), "text", protocol_text(note->text),
                     "cause", note->cause != NULL ? protocol_from_error(note->cause) : json_null(),
                     "lsn", (json_int_t)note->lsn, "held_bytes", (json_int_t)note->held_bytes,
                     "time_us", (json_int_t)note->time_us, "loaded", note->is_loaded, "made",
                     note->is_made, "stopped", note->is_stopped, "facts", from_facts(&note->facts));
}

bool codec_to_note(const json_t *json, struct arena *arena, struct note *note, struct error *err)
{
    size_t kind = 0;
    while (kind < COUNT_OF(note_kinds) &&
           !text_equal(note_kinds[kind], protocol_text_at(json, "kind"))) {
        kind++;
    }
    const json_t *items = json_object_get(json, "tables");
    struct note_table *tables = arena_alloc(arena, json_array_size(items), sizeof *tables);
    bool ok = kind < COUNT_OF(note_kinds);
    for (size_t i = 0; ok && i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        tables[i] = (struct note_table){protocol_text_at(item, "name"),
                                        protocol_text_at(item, "fingerprint")};
        ok = tables[i].name != NULL;
    }
    struct error *cause = arena_alloc(arena, 1, sizeof *cause);
    *note = (struct note){
        .kind = ok ? (enum note_kind)kind : NOTE_CAPTURE,
        .group = protocol_text_at(json, "group"),
        .name = protocol_text_at(json, "name"),
        .tables = tables,
        .table_count = json_array_size(items),
        .identity = protocol_text_at(json, "identity"),
        .earlier = protocol_text_at(json, "earlier"),
        .current = protocol_text_at(json, "current"),
        .text = protocol_text_at(json, "text"),
        .cause = protocol_to_error(json_object_get(json, "cause"), cause) ? cause : NULL,
        .lsn = protocol_int_at(json, "lsn"),
        .held_bytes = protocol_int_at(json, "held_bytes"),
        .time_us = protocol_int_at(json, "time_us"),
        .is_loaded = protocol_flag_at(json, "loaded"),
        .is_made = protocol_flag_at(json, "made"),
        .is_stopped = protocol_flag_at(json, "stopped"),
    };
    bool has_identity = note->kind == NOTE_SET_UP || note->kind == NOTE_PROMOTION;
    const char *subject = has_identity ? note->identity : note->name;
    ok = ok && to_facts(json_object_get(json, "facts"), arena, &note->facts);
    ok = ok && (note->kind != NOTE_DIVERGED || note->text != NULL) &&
         (note->kind != NOTE_COLUMNS_STREAMED || note->facts.count == 1);
    return (ok && note->group != NULL && note->lsn >= 0 &&
            (subject != NULL || note->kind == NOTE_TABLES || note->kind == NOTE_FACTS ||
             note->kind == NOTE_AUDIT)) ||
           protocol_malformed("a valid source report", err);
}
