/* A schema change in a frame. */
#include "message/record.h"

static void add_number(struct buf *out, uint64_t number)
{
    char bytes[VARINT_MAX_SIZE];
    buf_add(out, bytes, (size_t)(wire_put_varint(bytes, number) - bytes));
}

static void add_text(struct buf *out, const char *text)
{
    text = text != NULL ? text : "";
    add_number(out, strlen(text));
    buf_add_text(out, text);
}

void record_write_schema(struct buf *out, const struct schema_change *change)
{
    add_text(out, change->dialect);
    add_text(out, change->statement);
    add_text(out, change->role);
    add_text(out, change->refusal);
    add_number(out, change->setting_count);
    for (size_t i = 0; i < change->setting_count; i++) {
        add_text(out, change->settings[i].name);
        add_text(out, change->settings[i].value);
    }
    add_number(out, change->effect_count);
    for (size_t i = 0; i < change->effect_count; i++) {
        const struct schema_effect *effect = &change->effects[i];
        add_number(out, effect->kind);
        add_text(out, effect->table);
        add_text(out, effect->name);
        add_text(out, effect->new_name);
        add_text(out, effect->detail);
    }
    add_number(out, change->fact_count);
    for (size_t i = 0; i < change->fact_count; i++) {
        add_text(out, change->facts[i].kind);
        add_text(out, change->facts[i].parent);
        add_text(out, change->facts[i].name);
        add_text(out, change->facts[i].value);
    }
}

/* Room is allocated by a count, so it must not exceed what the bytes could hold. */
static size_t read_count(struct wire *in)
{
    uint64_t count = wire_varint(in);
    if (count > in->left / 2) {
        wire_fail(in);
        return 0;
    }
    return (size_t)count;
}

static void read_settings(struct wire *in, char **room, struct arena *arena,
                          struct schema_change *change)
{
    change->setting_count = read_count(in);
    struct schema_setting *settings = arena_alloc(arena, change->setting_count, sizeof *settings);
    for (size_t i = 0; i < change->setting_count; i++) {
        settings[i].name = record_read_name(in, room);
        settings[i].value = record_read_name(in, room);
    }
    change->settings = settings;
}

static void read_effects(struct wire *in, char **room, struct arena *arena,
                         struct schema_change *change)
{
    change->effect_count = read_count(in);
    struct schema_effect *effects = arena_alloc(arena, change->effect_count, sizeof *effects);
    for (size_t i = 0; i < change->effect_count; i++) {
        uint64_t kind = wire_varint(in);
        if (kind < EFFECT_TABLE_CREATED || kind > EFFECT_KIND_MAX) {
            wire_fail(in);
            kind = EFFECT_OTHER;
        }
        effects[i].kind = (enum effect_kind)kind;
        effects[i].table = record_read_name(in, room);
        effects[i].name = record_read_name(in, room);
        effects[i].new_name = record_read_name(in, room);
        effects[i].detail = record_read_name(in, room);
    }
    change->effects = effects;
}

static void read_facts(struct wire *in, char **room, struct arena *arena,
                       struct schema_change *change)
{
    change->fact_count = read_count(in);
    struct fact *facts = arena_alloc(arena, change->fact_count, sizeof *facts);
    for (size_t i = 0; i < change->fact_count; i++) {
        facts[i].kind = record_read_name(in, room);
        facts[i].parent = record_read_name(in, room);
        facts[i].name = record_read_name(in, room);
        facts[i].value = record_read_name(in, room);
    }
    change->facts = facts;
}

const struct schema_change *record_read_schema(struct wire *in, struct arena *arena)
{
    /* A NUL takes no more room than the length that it replaces. */
    char *room = arena_alloc(arena, in->left + 1, 1);
    struct schema_change *change = arena_alloc(arena, 1, sizeof *change);
    change->dialect = record_read_name(in, &room);
    change->statement = record_read_name(in, &room);
    change->role = record_read_name(in, &room);
    change->refusal = record_read_name(in, &room);
    read_settings(in, &room, arena, change);
    read_effects(in, &room, arena, change);
    read_facts(in, &room, arena, change);
    return change;
}
