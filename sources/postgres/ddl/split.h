/* Finds, in a text that a session has run, the statements that fire an event trigger. No I/O. */
#ifndef SOURCES_POSTGRES_DDL_SPLIT_H
#define SOURCES_POSTGRES_DDL_SPLIT_H

#include "sources/postgres/ddl/lexer.h"

/* It has at least one token, and no semicolon at its end. */
struct statement {
    struct token *tokens;
    size_t count;
    size_t number; /* From 1, among all the statements of its text. */
};

/* Start from {0}. The tokens point into the text. */
struct statements {
    struct statement *items;
    size_t count;
    size_t capacity;
    bool discards_sequences; /* Which restarts the count of firings. */
};

/* Keeps those that count_firing() counts, in order. */
void split_text(struct lexer lexer, struct statements *statements);
void split_free(struct statements *statements);

/* Whether the tokens from `at` on are `words`, which are parted by spaces. Ignores ASCII case. */
bool statement_has(const struct statement *statement, size_t at, const char *words);

/* The first place outside parentheses, from `at` on, that has `words`; else the count. */
size_t statement_find(const struct statement *statement, size_t at, const char *words);

#endif
