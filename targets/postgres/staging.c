#include "targets/postgres/staging.h"

#include "base/mem.h"
#include "targets/postgres/sandbox.h"

#include <stdlib.h>

const char *pg_staging_role(const struct pg_layout *layout, const struct pg_column *const *columns,
                            size_t count)
{
    size_t defaults = 0;
    for (size_t i = 0; i < layout->column_count; i++) {
        defaults += pg_column_has_default(&layout->columns[i]);
    }
    for (size_t i = 0; i < count; i++) {
        defaults -= pg_column_has_default(columns[i]);
    }
    return defaults > 0 ? layout->code.default_role : layout->code.role;
}

/* The cast has no modifier and no domain, so storing checks what a cast would cut. */
char *pg_staging_begin(struct sql *db, const struct pg_layout *layout,
                       const struct pg_column *const *columns, size_t count, struct error *err)
{
    struct buf staged = {0};
    struct buf names = {0};
    struct buf values = {0};
    for (size_t i = 0; i < count; i++) {
        if (!columns[i]->generated) {
            const char *separator = names.size > 0 ? ", " : "";
            buf_add_format(&staged, "%s%s text", separator, columns[i]->quoted);
            buf_add_format(&names, "%s%s", separator, columns[i]->quoted);
            buf_add_format(&values, "%s%s::%s", separator, columns[i]->quoted,
                           columns[i]->bare_type);
        }
    }
    char *create = mem_format("CREATE TEMPORARY TABLE lockstep_staged (%s) ON COMMIT DROP;"
                              "GRANT SELECT ON pg_temp.lockstep_staged TO PUBLIC",
                              buf_text(&staged));
    char *insert = mem_format(
        "INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM pg_temp.lockstep_staged",
        layout->quoted, buf_text(&names), buf_text(&values));
    struct buf script = {0};
    if (sql_script(db, create, err)) {
        pg_sandbox_add_script(&script, pg_staging_role(layout, columns, count), layout->oid,
                              insert);
        buf_add_text(&script, "TRUNCATE pg_temp.lockstep_staged");
    }
    free(create);
    free(insert);
    buf_free(&staged);
    buf_free(&names);
    buf_free(&values);
    return script.size > 0 ? buf_take(&script) : NULL;
}
