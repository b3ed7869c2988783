#include "coordinator/store/differences.h"

#include "base/buf.h"
#include "base/text.h"
#include "coordinator/store/samples.h"
#include "coordinator/store/source_facts.h"
#include "coordinator/store/source_state.h"

enum {
    MOST_NAMED = 5,
    MOST_NAMED_SIZE = 400, /* No more are added past it: the way on has to fit in an error too. */
};

static bool is_ignored(const struct group_state *group, const struct fact *mark)
{
    bool is_of_table = text_equal(mark->parent, "table") || text_equal(mark->parent, MARK_ROWS);
    return object_list_has(&group->ignored_objects, mark->parent, "", mark->name) ||
           (is_of_table && group_state_queue_of(group, mark->name) == NULL);
}

bool differences_clear_rows(struct control *control, const char *group, const char *table,
                            struct error *err)
{
    return sql_exec(control_sql(control),
                    "DELETE FROM source_facts WHERE mcgname = $1 AND kind = '" FACT_DIFFERENCE "'"
                    " AND parent = '" MARK_ROWS "' AND name = coalesce($2, name)",
                    SQL_ARGS(sql_text(group), sql_text(table)), err);
}

bool differences_read_marked(struct control *control, const struct group_state *group,
                             struct facts *differences, struct error *err)
{
    static const char *const kinds[] = {FACT_DIFFERENCE};
    struct facts marks = {0};
    bool ok = source_facts_read(control, group->name, kinds, 1, &marks, err) &&
              samples_add_differences(control, group, &marks, err);
    for (size_t i = 0; ok && i < marks.count; i++) {
        if (!is_ignored(group, &marks.items[i])) {
            facts_add(differences, marks.items[i]);
        }
    }
    facts_free(&marks);
    return ok;
}

char *differences_summary(const struct facts *differences)
{
    struct buf out = {0};
    size_t named = 0;
    while (named < differences->count && named < MOST_NAMED && out.size < MOST_NAMED_SIZE) {
        buf_add_text(&out, named > 0 ? "; " : "");
        text_add_printable(&out, differences->items[named++].value);
    }
    if (named < differences->count) {
        buf_add_format(&out, "; and %zu more", differences->count - named);
    }
    return named > 0 ? buf_take(&out) : NULL;
}
