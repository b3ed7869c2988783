#include "audit/virtual_table.h"

#include "audit/tokens.h"
#include "base/mem.h"
#include "base/text.h"

#include <string.h>

/* With or without quotes. */
static bool spells(struct token token, const char *word)
{
    bool is_quoted = token.size >= 2 && strchr("'\"`[", *token.text) != NULL;
    return token_is(is_quoted ? (struct token){token.text + 1, token.size - 2} : token, word);
}

/* SQLite stores the first three words in this form, and the table's name without its schema. */
static bool read_module(const char **at, struct token *module)
{
    static const char head[] = "CREATE VIRTUAL TABLE ";
    if (!text_starts_with(*at, head)) {
        return false;
    }
    *at += strlen(head);
    do {
        *module = token_next(at);
    } while (!token_is(*module, "using") && !token_is(*module, ""));
    *module = token_next(at);
    return true;
}

bool virtual_table_uses(const char *statement, const char *module)
{
    struct token found;
    return read_module(&statement, &found) && spells(found, module);
}

/* Finds NAME = VALUE among the arguments. */
static bool find_option(const char *at, const char *name, struct token *value)
{
    for (struct token token = token_next(&at); !token_is(token, "");) {
        struct token before = token;
        token = token_next(&at);
        if (token_is(before, name) && token_is(token, "=")) {
            *value = token_next(&at);
            return true;
        }
    }
    return false;
}

static enum virtual_table_kind text_kind(const char *arguments)
{
    static const char *const hiding[] = {"languageid", "compress"};
    struct token value;
    if (find_option(arguments, "content", &value)) {
        bool is_empty = spells(value, "") || token_is(value, ",") || token_is(value, ")");
        return is_empty ? VIRTUAL_UNREADABLE : VIRTUAL_TEXT_INDEX;
    }
    for (size_t i = 0; i < COUNT_OF(hiding); i++) {
        if (find_option(arguments, hiding[i], &value)) {
            return VIRTUAL_UNREADABLE;
        }
    }
    return find_option(arguments, "locale", &value) && spells(value, "1") ? VIRTUAL_UNREADABLE
                                                                          : VIRTUAL_TEXT;
}

enum virtual_table_kind virtual_table_kind(const char *statement)
{
    static const struct {
        const char *module;
        enum virtual_table_kind kind;
    } modules[] = {
        {"fts3", VIRTUAL_TEXT},         {"rtree", VIRTUAL_RTREE},  {"rtree_i32", VIRTUAL_RTREE},
        {"fts5vocab", VIRTUAL_VIEW},    {"fts4aux", VIRTUAL_VIEW}, {"dbstat", VIRTUAL_VIEW},
        {"fts3tokenize", VIRTUAL_VIEW},
    };
    struct token module;
    if (!read_module(&statement, &module)) {
        return VIRTUAL_NONE;
    }
    if (spells(module, "fts4") || spells(module, "fts5")) {
        return text_kind(statement);
    }
    for (size_t i = 0; i < COUNT_OF(modules); i++) {
        if (spells(module, modules[i].module)) {
            return modules[i].kind;
        }
    }
    return VIRTUAL_UNKNOWN;
}
