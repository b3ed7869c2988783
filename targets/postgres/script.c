/* Each object begins with comments like these, which count only between statements:
 *
 *     -- TOC entry 215 (class 1259 OID 16385)
 *     -- Dependencies: 5 841
 *     -- Name: accounts; Type: TABLE; Schema: public; Owner: app
 *
 * A name with a capital is quoted, so a bare word in capitals is a keyword. */
#include "targets/postgres/script.h"

#include "base/map.h"
#include "base/mem.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* What is known of an object only by the script's own numbers. */
struct numbers {
    unsigned long own;
    const char *needs; /* In the text; NULL if it has none. */
};

struct parser {
    struct pg_script *script;
    struct numbers *numbers;
    size_t number_capacity;
    size_t object_capacity;
    size_t statement_capacity;
};

static const char *past(const char *at, const char *end_mark, size_t size)
{
    const char *found = strchr(at, end_mark[0]);
    while (found != NULL && strncmp(found, end_mark, size) != 0) {
        found = strchr(found + 1, end_mark[0]);
    }
    return found != NULL ? found + size : at + strlen(at);
}

static size_t word_size(const char *at)
{
    size_t size = 0;
    while (isalnum((unsigned char)at[size]) || at[size] == '_') {
        size++;
    }
    return size;
}

/* A doubled quote reads as two strings in a row, which ends in the same place. */
static const char *past_token(const char *at)
{
    if (*at == '\'' || *at == '"') {
        return past(at + 1, at, 1);
    }
    if (*at == '$' && !isdigit((unsigned char)at[1]) && at[1 + word_size(at + 1)] == '$') {
        size_t size = word_size(at + 1) + 2;
        return past(at + size, at, size);
    }
    if (text_starts_with(at, "--")) {
        return past(at, "\n", 1);
    }
    size_t size = word_size(at);
    return at + (size > 0 ? size : 1);
}

static bool is_token(const char *at, const char *end, const char *token)
{
    return (size_t)(end - at) == strlen(token) && text_starts_with(at, token);
}

/* A rule has semicolons between parentheses, and a function between BEGIN ATOMIC and END. */
static const char *past_statement(const char *at)
{
    int depth = 0;
    while (*at != '\0' && (*at != ';' || depth > 0)) {
        const char *end = past_token(at);
        depth += *at == '(' || is_token(at, end, "BEGIN") || is_token(at, end, "CASE");
        depth -= *at == ')' || is_token(at, end, "END");
        at = end;
    }
    return *at == ';' ? at + 1 : at;
}

static struct pg_object *add_object(struct parser *parser)
{
    struct pg_script *script = parser->script;
    size_t index = script->object_count++;
    script->objects =
        mem_grow(script->objects, &parser->object_capacity, index + 1, sizeof *script->objects);
    parser->numbers =
        mem_grow(parser->numbers, &parser->number_capacity, index + 1, sizeof *parser->numbers);
    parser->numbers[index] = (struct numbers){0};
    script->objects[index] = (struct pg_object){.type = "",
                                                .name = "",
                                                .schema = "",
                                                .owner = "",
                                                .first_statement = script->statement_count};
    return &script->objects[index];
}

static uint32_t number_after(const char *line, const char *label)
{
    const char *at = strstr(line, label);
    return at != NULL ? (uint32_t)strtoul(at + strlen(label), NULL, 10) : 0;
}

/* Cuts the last field off a line. */
static const char *take_field(struct pg_script *script, char *line, const char *label)
{
    char *at = strstr(line, label);
    if (at == NULL) {
        return "";
    }
    if (strstr(at + 1, label) != NULL) {
        script->ambiguous = arena_strdup(&script->arena, line);
    }
    *at = '\0';
    at += strlen(label);
    return text_equal(at, "-") ? "" : at;
}

static void read_comment(struct parser *parser, const char *at, const char *end)
{
    struct pg_script *script = parser->script;
    size_t last = script->object_count - 1;
    char *line = arena_copy(&script->arena, at, (size_t)(end - at));
    if (text_starts_with(line, "-- TOC entry ")) {
        add_object(parser)->address =
            (struct pg_address){number_after(line, "(class "), number_after(line, " OID ")};
        parser->numbers[last + 1].own = number_after(line, " entry ");
    } else if (text_starts_with(line, "-- Dependencies:")) {
        parser->numbers[last].needs = line + strlen("-- Dependencies:");
    } else if (text_starts_with(line, "-- Name: ")) {
        struct pg_object *object = &script->objects[last];
        line[strcspn(line, "\n")] = '\0';
        object->owner = take_field(script, line, "; Owner: ");
        object->schema = take_field(script, line, "; Schema: ");
        object->type = take_field(script, line, "; Type: ");
        object->name = line + strlen("-- Name: ");
    }
}

static void add_statement(struct parser *parser, const char *at, const char *end)
{
    struct pg_script *script = parser->script;
    script->statements =
        (const char **)mem_grow((void *)script->statements, &parser->statement_capacity,
                                script->statement_count + 1, sizeof *script->statements);
    script->statements[script->statement_count++] =
        arena_copy(&script->arena, at, (size_t)(end - at));
    script->objects[script->object_count - 1].statement_count++;
}

/* A number that no object has is of something that every database has already. */
static void link_objects(struct parser *parser)
{
    struct pg_script *script = parser->script;
    struct map by_number = {0};
    for (size_t i = 1; i < script->object_count; i++) {
        map_put(&by_number, &parser->numbers[i].own, sizeof(unsigned long), &script->objects[i]);
    }
    for (size_t i = 1; i < script->object_count; i++) {
        const char *at = parser->numbers[i].needs;
        if (at == NULL) {
            continue;
        }
        size_t *needs = arena_alloc(&script->arena, (strlen(at) / 2) + 1, sizeof *needs);
        script->objects[i].needs = needs;
        char *end = NULL;
        for (unsigned long number; (number = strtoul(at, &end, 10)) != 0; at = end) {
            const struct pg_object *needed = map_get(&by_number, &number, sizeof number);
            if (needed != NULL) {
                needs[script->objects[i].need_count++] = (size_t)(needed - script->objects);
            }
        }
    }
    map_free(&by_number, NULL);
}

void pg_script_parse(struct pg_script *script, const char *text)
{
    *script = (struct pg_script){0};
    struct parser parser = {.script = script};
    add_object(&parser);
    for (const char *at = text, *end; *at != '\0'; at = end) {
        if (isspace((unsigned char)*at)) {
            end = at + 1;
        } else if (*at == '\\') {
            end = past(at, "\n", 1); /* \restrict and \unrestrict are meant for psql. */
        } else if (text_starts_with(at, "--")) {
            end = past(at, "\n", 1);
            read_comment(&parser, at, end);
        } else {
            end = past_statement(at);
            add_statement(&parser, at, end);
        }
    }
    link_objects(&parser);
    free(parser.numbers);
}

void pg_script_free(struct pg_script *script)
{
    free(script->objects);
    free((void *)script->statements);
    arena_free(&script->arena);
}

/* Only bare words count, since a name or a string may hold any text. */
bool pg_script_sets_owner(const char *statement)
{
    if (!text_starts_with(statement, "ALTER ")) {
        return false;
    }
    const char *at = statement;
    while (*at != '\0' && !text_starts_with(at, "OWNER TO ")) {
        at = past_token(at);
    }
    return *at != '\0';
}
