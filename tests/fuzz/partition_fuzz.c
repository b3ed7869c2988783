/* A partition's constraint, rewritten for SQLite. Outside quotes, the result must hold nothing that
 * could end the statement or start a comment. */
#include "base/mem.h"
#include "targets/sqlite/partition_condition.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>

static void check_quoting(const char *sql)
{
    char quote = '\0';
    for (; *sql != '\0'; sql++) {
        if (quote != '\0') {
            quote = (char)(*sql == quote ? '\0' : quote);
        } else if (*sql == '\'' || *sql == '`') {
            quote = *sql;
        } else {
            REQUIRE(strchr(";/\"[", *sql) == NULL && strncmp(sql, "--", 2) != 0);
        }
    }
    REQUIRE(quote == '\0');
}

void fuzz_one(struct wire input)
{
    struct buf text = {0};
    struct partition_condition condition = {0};
    buf_add(&text, input.at, input.left);
    if (partition_condition_rewrite(buf_text(&text), &condition)) {
        check_quoting(buf_text(&condition.rows));
        check_quoting(buf_text(&condition.unordered));
    }
    buf_free(&condition.rows);
    buf_free(&condition.unordered);
    buf_free(&text);
}

void fuzz_make_seeds(void)
{
    static const char *const seeds[] = {
        "((id IS NOT NULL) AND (id >= '-5'::integer) AND (id < 10))",
        "(NOT ((\"a\"\"b\")::text = ANY (ARRAY['it''s'::character varying(9), 'b'::text])))",
        "((at >= '2026-01-01 00:00:00+00'::timestamp(3) with time zone) OR (ok = true))",
    };
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        fuzz_seed(seeds[i], strlen(seeds[i]));
    }
}
