#include "targets/postgres/script_code.h"

#include "base/mem.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

struct marks {
    bool calls;      /* It names a lesser role's function or operator. */
    bool folds;      /* And that is folded when it is made. */
    bool has_domain; /* It leads to a domain with such a role's checks. */
    bool in_plans;   /* Planning a query of this table folds such code. */
};

static bool is_table(const struct pg_object *object)
{
    static const char *const types[] = {"TABLE", "FOREIGN TABLE", "MATERIALIZED VIEW"};
    return text_is_among(object->type, types, COUNT_OF(types));
}

static bool is_part(const struct pg_object *object)
{
    static const char *const types[] = {"INDEX",      "CONSTRAINT",   "CHECK CONSTRAINT",
                                        "STATISTICS", "TABLE ATTACH", "INDEX ATTACH"};
    return text_is_among(object->type, types, COUNT_OF(types));
}

/* A name with these words in it only makes for more care. */
static bool says(const struct pg_script *script, const struct pg_object *object, const char *words)
{
    for (size_t i = 0; i < object->statement_count; i++) {
        if (strstr(script->statements[object->first_statement + i], words) != NULL) {
            return true;
        }
    }
    return false;
}

/* Only a type that is not built in is written with its schema. */
static bool casts_to_own_type(const struct pg_script *script, const struct pg_object *object)
{
    const char *at = object->statement_count > 0 ? script->statements[object->first_statement] : "";
    while ((at = strstr(at, "::\"")) != NULL) {
        at += strlen("::\"");
        const char *end = strchr(at, '"');
        if (end != NULL && (end[1] == '.' || end[1] == '"')) {
            return true;
        }
    }
    return false;
}

/* No dependency leads from satisfies_hash_partition to the table whose key it reads. */
static struct marks mark(const struct pg_script *script, size_t index, const bool *is_lesser,
                         const struct marks *earlier)
{
    const struct pg_object *object = &script->objects[index];
    struct marks marks = {.calls =
                              is_lesser[index] && says(script, object, "satisfies_hash_partition")};
    for (size_t n = 0; n < object->need_count; n++) {
        size_t need = object->needs[n];
        const struct pg_object *needed = &script->objects[need];
        marks.calls |= is_lesser[need] && (text_equal(needed->type, "FUNCTION") ||
                                           text_equal(needed->type, "OPERATOR"));
        marks.has_domain |= earlier[need].has_domain;
    }
    marks.has_domain |= text_equal(object->type, "DOMAIN") && (is_lesser[index] || marks.calls);
    bool has_code = marks.calls || (marks.has_domain && casts_to_own_type(script, object));
    marks.folds =
        has_code &&
        (is_part(object) || (is_table(object) && (says(script, object, "GENERATED ALWAYS AS (") ||
                                                  says(script, object, "\nPARTITION BY "))));
    marks.in_plans =
        marks.folds || (has_code && is_table(object) && says(script, object, " CHECK "));
    return marks;
}

/* From a part to its table, and between a partition and its parent. False if nothing was new. */
static bool spread(const struct pg_script *script, struct marks *marks)
{
    bool is_changed = false;
    for (size_t i = 0; i < script->object_count; i++) {
        const struct pg_object *object = &script->objects[i];
        bool joins = is_part(object) || text_equal(object->type, "TABLE");
        for (size_t n = 0; joins && n < object->need_count; n++) {
            struct marks *table = &marks[object->needs[n]];
            if (is_table(&script->objects[object->needs[n]]) &&
                table->in_plans != marks[i].in_plans) {
                is_changed = table->in_plans = marks[i].in_plans = true;
            }
        }
    }
    return is_changed;
}

static enum pg_code_use use_of(const struct pg_script *script, size_t index, const bool *is_lesser,
                               const struct marks *marks)
{
    const struct pg_object *object = &script->objects[index];
    const struct marks *own = &marks[index];
    if (object->address.catalog == 0 && !is_part(object)) {
        return PG_CODE_UNUSED;
    }
    bool attaches = (is_table(object) || is_part(object)) && says(script, object, " FOR VALUES ");
    bool is_near = false;
    bool plans_others = false;
    for (size_t n = 0; n < object->need_count; n++) {
        size_t need = object->needs[n];
        is_near |= marks[need].in_plans;
        plans_others |= marks[need].in_plans && is_lesser[need];
    }
    bool reads_constant =
        attaches || casts_to_own_type(script, object) ||
        (text_equal(object->type, "AGGREGATE") && says(script, object, "INITCOND"));
    bool is_key = text_equal(object->type, "FK CONSTRAINT");
    if (own->folds || (own->has_domain && reads_constant) || (is_key && plans_others) ||
        (own->in_plans && says(script, object, " ATTACH PARTITION "))) {
        return PG_CODE_RUN;
    }
    return is_near && (is_key || is_part(object) || text_equal(object->type, "TABLE"))
               ? PG_CODE_NEARBY
               : PG_CODE_UNUSED;
}

enum pg_code_use *pg_script_code(const struct pg_script *script, const bool *is_lesser)
{
    struct marks *marks = mem_zeroed(script->object_count, sizeof *marks);
    enum pg_code_use *uses = mem_zeroed(script->object_count, sizeof *uses);
    for (size_t i = 0; i < script->object_count; i++) {
        marks[i] = mark(script, i, is_lesser, marks);
    }
    for (bool is_changed = true; is_changed;) {
        is_changed = spread(script, marks);
    }
    for (size_t i = 0; i < script->object_count; i++) {
        uses[i] = use_of(script, i, is_lesser, marks);
    }
    free(marks);
    return uses;
}

/* The name of a called function is quoted, and stands right before its parenthesis. */
static bool has_call(const char *statement)
{
    static const char *const harmless[] = {"\"nextval", "\"now", "\"gen_random_uuid", "\"lower"};
    for (const char *at = statement; (at = strstr(at, "\"(")) != NULL; at++) {
        const char *name = memrchr(statement, '"', (size_t)(at - statement));
        bool is_known = false;
        for (size_t i = 0; name != NULL && name > statement && i < COUNT_OF(harmless); i++) {
            is_known |= (name[-1] == ' ' || name[-1] == '(') &&
                        (size_t)(at - name) == strlen(harmless[i]) &&
                        text_starts_with(name, harmless[i]);
        }
        if (!is_known) {
            return true;
        }
    }
    return false;
}

bool pg_script_holds_code(const struct pg_script *script, const struct pg_object *object)
{
    static const char *const plain[] = {
        "SCHEMA",  "SEQUENCE", "SEQUENCE OWNED BY", "TYPE",          "COLLATION",
        "COMMENT", "ACL",      "DEFAULT ACL",       "FK CONSTRAINT", "ROW SECURITY"};
    if (text_equal(object->type, "TABLE") || text_equal(object->type, "DEFAULT") ||
        is_part(object)) {
        return object->statement_count > 0 && has_call(script->statements[object->first_statement]);
    }
    return !text_is_among(object->type, plain, COUNT_OF(plain));
}
