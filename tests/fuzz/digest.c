#include "tests/fuzz/digest.h"

#include "tests/fuzz/fuzz.h"

#include <xxhash.h>

static uint64_t mix_number(uint64_t hash, uint64_t number)
{
    return XXH3_64bits_withSeed(&number, sizeof number, hash);
}

/* The library is not instrumented, so it gets a copy, whose making the sanitizer checks. */
static uint64_t mix_bytes(uint64_t hash, const void *data, size_t size)
{
    static struct buf copy;
    copy.size = 0;
    buf_add(&copy, data, size);
    return XXH3_64bits_withSeed(copy.data, size, hash);
}

static uint64_t mix_value(uint64_t hash, const struct value *value)
{
    hash = mix_number(hash, value->kind);
    switch (value->kind) {
    case VALUE_NULL:
        return hash;
    case VALUE_BOOL:
        return mix_number(hash, value->boolean);
    case VALUE_INT:
        return mix_number(hash, (uint64_t)value->integer);
    case VALUE_FLOAT:
        return mix_bytes(hash, &value->real, sizeof value->real);
    default:
        REQUIRE(value->kind >= VALUE_DECIMAL && value->kind <= VALUE_BYTES && value->data != NULL);
        return mix_bytes(hash, value->data, value->size);
    }
}

/* Returns how many are not absent. */
static size_t add_values(struct digest *digest, const struct table *table,
                         const struct value *values)
{
    size_t present = 0;
    uint64_t sum = 0;
    for (size_t i = 0; values != NULL && i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        REQUIRE(column->type != NULL);
        if (values[i].kind != VALUE_ABSENT) {
            sum += mix_value(mix_bytes(0, column->name, strlen(column->name)), &values[i]);
            present++;
        }
    }
    digest->open = mix_number(digest->open, sum);
    return present;
}

static void add_texts(struct digest *digest, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        digest->open = mix_bytes(digest->open, texts[i], strlen(texts[i]));
    }
}

static void add_schema(struct digest *digest, const struct schema_change *schema)
{
    add_texts(digest,
              (const char *[]){schema->dialect, schema->statement, schema->role, schema->refusal},
              4);
    for (size_t i = 0; i < schema->setting_count; i++) {
        add_texts(digest, (const char *[]){schema->settings[i].name, schema->settings[i].value}, 2);
    }
    for (size_t i = 0; i < schema->effect_count; i++) {
        const struct schema_effect *effect = &schema->effects[i];
        digest->open = mix_number(digest->open, effect->kind);
        add_texts(digest,
                  (const char *[]){effect->table, effect->name, effect->new_name, effect->detail},
                  4);
    }
    for (size_t i = 0; i < schema->fact_count; i++) {
        const struct fact *fact = &schema->facts[i];
        add_texts(digest, (const char *[]){fact->kind, fact->parent, fact->name, fact->value}, 4);
    }
    struct statement_summary summary = schema_change_summary(schema);
    REQUIRE(strchr(summary.text, '\n') == NULL);
}

void digest_change(struct digest *digest, const struct change *change)
{
    const struct table *table = change->table;
    bool has_key = change->op == CHANGE_UPDATE || change->op == CHANGE_DELETE;
    bool has_row = change->op == CHANGE_INSERT || change->op == CHANGE_UPDATE;
    REQUIRE(has_key || has_row || change->op == CHANGE_TRUNCATE || change->op == CHANGE_SCHEMA);
    REQUIRE((change->schema != NULL) == (change->op == CHANGE_SCHEMA));
    REQUIRE((change->key != NULL) == has_key && (change->row != NULL) == has_row);
    REQUIRE(table->column_count <= TABLE_MAX_COLUMNS);

    digest->open =
        mix_bytes(mix_number(digest->open, change->op), table->name, strlen(table->name));
    if (change->partition != NULL) {
        const struct partition *partition = change->partition;
        REQUIRE(change->op == CHANGE_TRUNCATE);
        digest->open = mix_bytes(digest->open, partition->name, strlen(partition->name));
        digest->open = mix_bytes(digest->open, partition->condition, strlen(partition->condition));
    }
    if (change->schema != NULL) {
        add_schema(digest, change->schema);
    }
    size_t key_count = add_values(digest, table, change->key);
    REQUIRE(key_count > 0 || !has_key);
    (void)add_values(digest, table, change->row);
}

void digest_commit(struct digest *digest, lsn_t lsn, int64_t time_us)
{
    REQUIRE(lsn > LSN_NONE);
    digest->open = mix_number(mix_number(digest->open, (uint64_t)lsn), (uint64_t)time_us);
    digest->committed = digest->open;
}

static bool take_change(void *digest, const struct change *change, struct error *err)
{
    (void)err;
    digest_change(digest, change);
    return true;
}

static bool take_commit(void *digest, lsn_t lsn, int64_t time_us, struct error *err)
{
    (void)err;
    digest_commit(digest, lsn, time_us);
    return true;
}

struct change_sink digest_sink(struct digest *digest)
{
    return (struct change_sink){digest, take_change, take_commit};
}
