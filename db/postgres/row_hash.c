/* The functions are those of hash partitioning, whose results no version may change. But they hash
 * alike whatever is equal, such as 1.0 and 1.00, and fold 64-bit values to 32. So a type has its
 * own only where that sees every byte; the others go by their binary or their text form. */
#include "db/postgres/row_hash.h"

#include "base/mem.h"

#include <inttypes.h>
#include <xxhash.h>

/* In the SQL, @ stands for the column and $ for the seed. */
struct recipe {
    const char *type; /* With a * at its end, the start of the name. */
    const char *sql;
};

#define OF_BYTES(bytes) "hash_array_extended(ARRAY[" bytes "], $)"
#define OF_TEXT(text) "hashtextextended(" text " COLLATE \"C\", $)"

static const struct recipe recipes[] = {
    {"integer", "hashint4extended(@, $)"},
    {"smallint", "hashint2extended(@, $)"},
    {"bigint", "hashint4extended(0, @ # $)"},
    {"boolean", "hashint4extended(@::int4, $)"},
    {"uuid", "uuid_hash_extended(@, $)"},
    {"text", OF_TEXT("@")},
    {"character varying*", OF_TEXT("@")},
    {"character(*", "hashbpcharextended(@ COLLATE \"C\", $)"},
    {"bytea", OF_BYTES("@")},
    {"date", OF_BYTES("date_send(@)")},
    {"timestamp with time zone", OF_BYTES("timestamptz_send(@)")},
    {"timestamp without time zone", OF_BYTES("timestamp_send(@)")},
    {"real", OF_BYTES("float4send(@)")},
    {"double precision", OF_BYTES("float8send(@)")},
};

static bool fits(const struct recipe *recipe, const char *type)
{
    size_t size = strcspn(recipe->type, "*");
    return strncmp(type, recipe->type, size) == 0 &&
           (recipe->type[size] == '*' ? strchr(type, '[') == NULL : type[size] == '\0');
}

/* Unlike a cast, concat runs no code of a type's owner. */
static const char *recipe_for(const char *type)
{
    for (size_t i = 0; i < COUNT_OF(recipes); i++) {
        if (fits(&recipes[i], type)) {
            return recipes[i].sql;
        }
    }
    return "CASE WHEN num_nulls(@) = 0 THEN " OF_TEXT("concat(@)") " END";
}

static void add_column(struct buf *out, const struct table *table, size_t index, uint64_t seed)
{
    const struct column *column = &table->columns[index];
    int64_t own_seed = (int64_t)XXH3_64bits_withSeed(&index, sizeof index, seed);
    buf_add_text(out, "coalesce(");
    for (const char *at = recipe_for(column->type); *at != '\0'; at++) {
        if (*at == '@') {
            buf_add_quoted(out, column->name, '"');
        } else if (*at == '$') {
            buf_add_format(out, "'%" PRId64 "'::int8", own_seed);
        } else {
            buf_add_char(out, *at);
        }
    }
    buf_add_format(out, ", '%" PRId64 "'::int8)", ~own_seed);
}

/* Without the outer hash, a sum would not always notice two rows that have swapped a value. */
void pg_add_row_hash(struct buf *out, const struct definition *table, uint64_t seed)
{
    buf_add_text(out, "hashint4extended(0, 0::int8");
    for (size_t i = 0; i < table->table.column_count; i++) {
        buf_add_text(out, " # ");
        add_column(out, &table->table, i, seed);
    }
    buf_add_char(out, ')');
}

void pg_add_key_hash(struct buf *out, const struct definition *table, uint64_t seed)
{
    if (table->key_count == 0) {
        pg_add_row_hash(out, table, seed);
        return;
    }
    for (size_t i = 0; i < table->key_count; i++) {
        buf_add_text(out, i == 0 ? "(" : " # ");
        add_column(out, &table->table, table->key[i], seed);
    }
    buf_add_char(out, ')');
}
