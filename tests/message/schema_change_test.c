#include "base/text.h"
#include "message/schema_change.h"
#include "tests/support/scene.h"

#include <string.h>

static struct statement_summary summary_of(const char *statement)
{
    return schema_change_summary(&(struct schema_change){.statement = statement});
}

Test(schema_change, a_summary_is_one_line_and_ends_before_a_password)
{
    static const char *const cases[][2] = {
        {"  ALTER TABLE t\n\tADD password text ", "ALTER TABLE t ADD password text"},
        {"CREATE USER MAPPING FOR u SERVER s OPTIONS (PASSWORD\n 'x')",
         "CREATE USER MAPPING FOR u SERVER s OPTIONS..."},
        {"ALTER SERVER s options/**/(SET api_key $$x$$)", "ALTER SERVER s options..."},
        {"CREATE TABLE options (u text DEFAULT 'https://h/')",
         "CREATE TABLE options (u text DEFAULT 'https://h/')"},
        {"SET \"password\" E'x'", "SET \"password..."},
        {"AS dblink('host=h password=x')", "AS dblink('host=h password..."},
        {"AS dblink('postgresql://u:x@h')", "AS dblink('postgresql..."},
        {"AS dblink('postgresql://u:x@h', 'password=y')", "AS dblink('postgresql..."},
        {"", "a schema change"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        ASSERT_TEXT(summary_of(cases[i][0]).text, cases[i][1]);
    }
}

Test(schema_change, a_long_summary_is_cut_between_characters)
{
    struct buf statement = {0};
    buf_add_char(&statement, 'x');
    while (statement.size < 2000) {
        buf_add_text(&statement, "\xc3\xa9");
    }
    struct statement_summary summary = summary_of(buf_text(&statement));
    cr_assert(text_is_utf8(summary.text, strlen(summary.text)));
    ASSERT_CONTAINS(summary.text, "\xc3\xa9...");
    buf_free(&statement);
}
