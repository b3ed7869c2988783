#include "base/mem.h"
#include "base/path.h"
#include "sources/sqlite/file.h"
#include "sources/sqlite/relation.h"

#include <stdlib.h>

static const char journal_query[] =
    "SELECT 'the file will be switched from ' || journal_mode || ' to write-ahead logging',"
    " 'none is needed, unless it is on a network file system'"
    " FROM pragma_journal_mode WHERE journal_mode <> 'wal'";

void sqlite_source_check(struct source *source, const struct definitions *tables, bool will_load,
                         struct checklist *list)
{
    (void)will_load;
    struct sqlite_source *sqlite = sqlite_source_of(source);
    struct error err;
    checklist_note(list, "right to write", path_check_writable(sql_name(sqlite->db), &err), &err);
    checklist_ask(list, "journal", CHECKLIST_WARNING, sqlite->db, journal_query, NULL);
    checklist_conclude(list, "journal");
    for (size_t i = 0; i < tables->count; i++) {
        struct arena arena = {0};
        struct relation relation;
        if (!relation_read(sqlite, tables->items[i].table.name, &arena, &relation, &err)) {
            checklist_note(list, "tables are logged", false, &err);
        }
        arena_free(&arena);
    }
    checklist_conclude(list, "tables are logged");
}

/* Triggers go first: one whose log is gone would fail the application's writes. */
char *sqlite_source_removal_steps(const struct source_options *options)
{
    char *prefix = sqlite_source_prefix(options->token);
    char *steps =
        mem_format("the statements listed by SELECT printf('DROP %%s \"%%w\";', type, name)"
                   " FROM sqlite_schema WHERE name GLOB '%s*' AND type <> 'index'"
                   " ORDER BY type <> 'trigger';",
                   prefix);
    free(prefix);
    return steps;
}
