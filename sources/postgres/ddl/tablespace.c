/* The word is not reserved, so each clause is known by what stands around it. */
#include "sources/postgres/ddl/tablespace.h"

bool tablespace_is_all(const struct statement *statement)
{
    size_t count = statement->count;
    return statement_has(statement, 0, "alter") &&
           (statement_find(statement, 0, "all in tablespace") < count ||
            (statement_find(statement, 0, "set tablespace") + 3 == count &&
             statement_find(statement, 0, ",") == count));
}

static bool is_in_creation(const struct statement *statement, size_t at)
{
    if (statement_has(statement, 0, "create materialized view")) {
        return statement_find(statement, 0, "as") == at + 2;
    }
    bool is_placed =
        statement_has(statement, at - 1, ")") || statement_has(statement, at - 1, "default") ||
        statement_has(statement, at - 1, "distinct") || statement_has(statement, at - 2, "using");
    return statement_has(statement, 0, "create") && is_placed &&
           statement_find(statement, 0, "as") == statement->count &&
           (at + 2 == statement->count || statement_has(statement, at + 2, "where"));
}

size_t tablespace_clause_at(const struct statement *statement, size_t at)
{
    if (statement_has(statement, at, "using index tablespace")) {
        return at + 3 < statement->count && !statement_has(statement, at + 3, ",") ? 4 : 0;
    }
    if (statement_has(statement, 0, "alter")) {
        bool is_action = statement_has(statement, at, ", set tablespace") ||
                         (statement_has(statement, at, "set tablespace") &&
                          statement_has(statement, at + 3, ","));
        return is_action ? 4 : 0;
    }
    return at > 3 && statement_has(statement, at, "tablespace") && is_in_creation(statement, at)
               ? 2
               : 0;
}
