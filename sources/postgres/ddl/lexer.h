/* SQL text as tokens, by PostgreSQL's rules. Any text is accepted. No I/O. */
#ifndef SOURCES_POSTGRES_DDL_LEXER_H
#define SOURCES_POSTGRES_DDL_LEXER_H

#include "db/token.h"

struct lexer {
    const char *at;
    bool has_escapes; /* In every string, as under standard_conforming_strings = off. */
    /* The text is the statement in a PG_CONTEXT, and ends at the quote before the next line of it.
     */
    bool is_in_context;
};

/* Skips spaces and comments. The size is 0 at the end. An operator comes a character at a time. */
struct token lexer_next(struct lexer *lexer);

#endif
