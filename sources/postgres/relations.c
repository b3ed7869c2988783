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

static bool omits(const struct relations *relations, uint32_t oid, const char *column,
                  bool *omitted, struct error *err)
{
    const struct pgoutput_filter *filter = &relations->filter;
    *omitted = false;
    return filter->omits == NULL || filter->omits(filter->context, oid, column, omitted, err);
}

static enum relation_use use_of(const struct relations *relations, const char *schema,
                                const char *name)
{
    const struct pgoutput_filter *filter = &relations->filter;
    if (strcmp(schema, "lockstep") == 0) {
        bool is_own = filter->truncate_log == NULL || strcmp(name, filter->truncate_log) == 0;
        return is_own ? RELATION_TRUNCATE_LOG : RELATION_OMITTED;
    }
    if (strcmp(schema, "lockstep_source") == 0) {
        bool is_log = filter->take_record != NULL && strcmp(name, "log") == 0;
        return is_log ? RELATION_DDL_LOG : RELATION_OMITTED;
    }
    return RELATION_REPLICATED;
}

/* `in` holds `width` columns that are known to be whole. Part of a key is never left out. */
static struct relation *describe(struct relations *relations, uint32_t oid, const char *name,
                                 bool is_full, struct wire in, size_t width, struct error *err)
{
    struct relation *relation = mem_zeroed(1, sizeof *relation + 2 * width * sizeof(bool));
    struct column *columns = mem_zeroed(width + 1, sizeof *columns);
    relation->width = width;
    relation->is_kept = relation->is_key + width;
    size_t count = 0;
    bool omitted = false;
    bool ok = omits(relations, oid, NULL, &omitted, err);
    relation->use = omitted ? RELATION_OMITTED : RELATION_REPLICATED;
    for (size_t i = 0; ok && i < width; i++) {
        struct sent_column sent = read_column(&in);
        bool is_key = sent.is_key && !is_full;
        ok = omits(relations, oid, sent.name, &omitted, err);
        if (ok && (is_key || !omitted)) {
            columns[count] = (struct column){sent.name, spell_type(relations, sent.type, err)};
            relation->is_kept[i] = true;
            relation->is_key[count] = is_key;
            relation->has_key |= is_key;
            ok = columns[count++].type != NULL;
        }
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
    struct relation *relation =
        describe(relations, oid, name, identity == IDENTITY_FULL, columns, count, err);
    free(name);
    if (!relation) {
        return false;
    }
    if (relation->use == RELATION_REPLICATED) {
        relation->use = use_of(relations, schema, own_name);
    }
    free(map_put(&relations->by_oid, &oid, sizeof oid, relation));
    return true;
}
