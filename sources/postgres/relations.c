#include "sources/postgres/relations.h"

#include "base/mem.h"
#include "sources/postgres/protocol.h"

#include <stdlib.h>

enum {
    COLUMN_IS_KEY = 1,
    IDENTITY_FULL = 'f',
};

struct type_key {
    uint32_t oid;
    int32_t modifier;
};

struct sent_column {
    bool is_key;
    const char *name;
    struct type_key type;
};

void relations_free(struct relations *relations)
{
    map_free(&relations->by_oid, free);
    map_free(&relations->spellings, free);
    map_free(&relations->sent_names, free);
}

const struct relation *relations_find(const struct relations *relations, uint32_t oid)
{
    return map_get(&relations->by_oid, &oid, sizeof oid);
}

void relations_read_type(struct relations *relations, struct wire *in)
{
    uint32_t oid = protocol_uint32(in);
    const char *schema = protocol_string(in); /* "" is pg_catalog. */
    const char *name = protocol_string(in);
    if (protocol_ended(in)) {
        char *spelled = mem_format("%s%s%s", schema, schema[0] != '\0' ? "." : "", name);
        free(map_put(&relations->sent_names, &oid, sizeof oid, spelled));
    }
}

static const char *spell_type(struct relations *relations, struct type_key type, struct error *err)
{
    char *name = map_get(&relations->spellings, &type, sizeof type);
    if (name) {
        return name;
    }
    if (!relations->types.spell(relations->types.context, type.oid, type.modifier, &name, err)) {
        return NULL;
    }
    if (!name) {
        const char *sent = map_get(&relations->sent_names, &type.oid, sizeof type.oid);
        return sent ? sent : "";
    }
    map_put(&relations->spellings, &type, sizeof type, name);
    return name;
}

static struct sent_column read_column(struct wire *in)
{
    struct sent_column column;
    column.is_key = (wire_byte(in) & COLUMN_IS_KEY) != 0;
    column.name = protocol_string(in);
    column.type.oid = protocol_uint32(in);
    column.type.modifier = (int32_t)protocol_uint32(in);
    return column;
}

/* `in` holds `count` columns that are known to be whole. */
static struct relation *describe(struct relations *relations, const char *name, struct wire in,
                                 size_t count, struct error *err)
{
    struct relation *relation = mem_zeroed(1, sizeof *relation + count * sizeof(bool));
    struct column *columns = mem_zeroed(count + 1, sizeof *columns);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        struct sent_column sent = read_column(&in);
        columns[i] = (struct column){sent.name, spell_type(relations, sent.type, err)};
        relation->is_key[i] = sent.is_key;
        relation->has_key |= sent.is_key;
        ok = columns[i].type != NULL;
    }
    if (ok) {
        struct table table = {.name = name, .columns = columns, .column_count = count};
        relation->table = table_set_intern(relations->tables, &table);
    } else {
        error_record_context(err, "table %s", name);
        free(relation);
        relation = NULL;
    }
    free(columns);
    return relation;
}

bool relations_read_table(struct relations *relations, struct wire *in, struct error *err)
{
    uint32_t oid = protocol_uint32(in);
    const char *schema = protocol_string(in);
    const char *own_name = protocol_string(in);
    uint8_t identity = wire_byte(in);
    size_t count = protocol_uint16(in);
    if (count > TABLE_MAX_COLUMNS) {
        wire_fail(in);
    }
    struct wire columns = *in;
    for (size_t i = 0; i < count && !in->failed; i++) {
        (void)read_column(in);
    }
    if (!protocol_ended(in)) {
        return true;
    }
    char *name = strcmp(schema, "public") == 0 ? mem_strdup(own_name)
                                               : mem_format("%s.%s", schema, own_name);
    struct relation *relation = describe(relations, name, columns, count, err);
    free(name);
    if (!relation) {
        return false;
    }
    relation->is_truncate_log = strcmp(schema, "lockstep") == 0;
    relation->has_key &= identity != IDENTITY_FULL;
    free(map_put(&relations->by_oid, &oid, sizeof oid, relation));
    return true;
}
