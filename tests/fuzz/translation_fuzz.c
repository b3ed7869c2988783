/* Column defaults as catalogs give them, descriptions of tables, and a server's text for money. A
 * constant must be of a kind that a change can carry, and an amount must give its count back. */
#include "base/mem.h"
#include "db/portable_dialect.h"
#include "db/portable_json.h"
#include "targets/money.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void check_default(const struct portable_column *column)
{
    const struct value *constant = &column->constant;
    if (column->default_kind == DEFAULT_CONSTANT && constant->kind != VALUE_INT) {
        REQUIRE(constant->kind == VALUE_BYTES || strlen(constant->data) == constant->size);
    }
}

static void check_count(int64_t count, int scale, struct arena *arena)
{
    struct buf sent = {0};
    struct buf stored = {0};
    money_add_count(&sent, count);
    struct value value = {.kind = VALUE_TEXT, .size = (uint32_t)sent.size, .data = sent.data};
    money_to_amounts(&value, scale, arena);
    REQUIRE(money_to_counts(value.data, value.size, scale, &stored));
    REQUIRE(strcmp(buf_text(&sent), buf_text(&stored)) == 0);
    buf_free(&sent);
    buf_free(&stored);
}

static void check_description(const char *text, struct arena *arena)
{
    const struct portable_table *table = portable_json_read(text, SQL_POSTGRES, arena);
    if (table != NULL) {
        struct buf written = {0};
        portable_json_write(&written, table);
        const struct portable_table *again =
            portable_json_read(buf_text(&written), SQL_POSTGRES, arena);
        REQUIRE(again != NULL && again->column_count == table->column_count);
        buf_free(&written);
    }
}

void fuzz_one(struct wire input)
{
    struct arena arena = {0};
    const char *text = arena_copy(&arena, input.at, input.left);
    int scale = (int)(input.left % 11);
    struct portable_column column = {0};
    portable_read_sqlite_default(text, &arena, &column);
    check_default(&column);
    portable_read_postgres_default(text, &arena, &column);
    check_default(&column);
    check_description(text, &arena);

    struct value value = {.kind = VALUE_TEXT, .size = (uint32_t)input.left, .data = text};
    struct buf counts = {0};
    money_to_amounts(&value, scale, &arena);
    (void)money_to_counts(value.data, value.size, scale, &counts);
    int64_t count = 0;
    memcpy(&count, text, input.left < sizeof count ? input.left : sizeof count);
    check_count(count, scale, &arena);
    buf_free(&counts);
    arena_free(&arena);
}

void fuzz_make_seeds(void)
{
    static const char *const seeds[] = {
        "'it''s'::text",
        "(-1.5e3)::numeric",
        "x'00ff'",
        "datetime('now')",
        "[0:2]={\"-$1,000.50\",NULL,$0.05}",
    };
    static const char description[] =
        "{\"name\":\"t\",\"columns\":[{\"number\":1,\"name\":\"n\",\"type\":\"integer\","
        "\"default\":\"5\"}],\"indexes\":[{\"name\":\"i\",\"columns\":[{\"number\":1}]}]}";
    fuzz_seed(description, strlen(description));
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        fuzz_seed(seeds[i], strlen(seeds[i]));
    }
}
