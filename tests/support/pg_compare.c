/* The comparisons of pg_server.h. */
#include "base/text.h"
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

bool pg_tables_equal(const char *source, const char *target, const char *table)
{
    /* Through UTF-8, since the two databases may have different encodings. */
    const char *query =
        scene_format("SELECT count(*), sum(hashtextextended("
                     "md5(convert_to(ROW(t.*)::text, 'UTF8')) COLLATE \"C\", 0)) FROM %s t",
                     table);
    return text_equal(scene_query(source, query), scene_query(target, query));
}

void pg_assert_equal(const char *source, const char *target, const char *table)
{
    if (pg_tables_equal(source, target, table)) {
        return;
    }
    const char *query =
        scene_format("SELECT ROW(t.*)::text COLLATE \"C\" FROM %s t ORDER BY 1", table);
    const char *expected = scene_query(source, query);
    const char *actual = scene_query(target, query);
    size_t line = 0;
    for (size_t i = 0; expected[i] != '\0' && expected[i] == actual[i]; i++) {
        line = expected[i] == '\n' ? i + 1 : line;
    }
    cr_assert_fail("%s differs, from these rows on:\nsource: %.600s\ntarget: %.600s", table,
                   expected + line, actual + line);
}
