/* What a command declares, and what it is given. Parsing and help come from the declaration. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "base/lsn.h"
#include "coordinator/rules/table_list.h"
#include "coordinator/store/control.h"

struct command_option {
    const char *name;  /* Without the dashes. */
    const char *value; /* Its placeholder in the help, such as "URL"; NULL for a flag. */
    const char *help;
};

struct invocation;

struct command {
    const char *name;     /* One or two words: "status", "group create". */
    const char *operands; /* For the usage line: "NAME [FILE]". */
    size_t min_operands;
    size_t max_operands; /* SIZE_MAX for any number. */
    const char *summary;
    const char *details; /* Paragraphs for --help; may be NULL. */
    const char *example;
    const struct command_option *options; /* Ends with {0}; may be NULL. */
    /* False exits with the error's code, after printing it. */
    bool (*run)(struct invocation *call, struct error *err);
};

size_t invocation_operand_count(const struct invocation *call);

/* They end with NULL. */
const char *const *invocation_operands(const struct invocation *call);

/* NULL past the last. */
const char *invocation_operand(const struct invocation *call, size_t index);

/* NULL if it was not given. */
const char *invocation_option(const struct invocation *call, const char *name);
bool invocation_flag(const struct invocation *call, const char *name);

/* These leave the result alone if the option was not given. Seconds may have a fraction. */
bool invocation_lsn(const struct invocation *call, const char *name, lsn_t *lsn, struct error *err);
bool invocation_seconds(const struct invocation *call, const char *name, int *ms,
                        struct error *err);

/* Reads --tables. Without it, `tables` is left alone. */
bool invocation_tables(const struct invocation *call, struct arena *arena,
                       struct table_list *tables, struct error *err);

/* The bytes of a file, or with "-" of standard input, for the caller to free. It stops one byte
 * past `limit`, so that a parser can refuse that. No error shows the path. */
char *invocation_read_file(const char *path, size_t limit, size_t *size, struct error *err);

/* For a command that succeeds in running another program: exit with that program's code. */
void invocation_pass_exit_code(struct invocation *call, int code);

/* From --control, else $LOCKSTEP_CONTROL, else ./lockstep.db. */
const char *invocation_control_url(const struct invocation *call);

/* Opens that control store. The invocation owns it. */
struct control *invocation_control(struct invocation *call, enum control_mode mode,
                                   struct error *err);

#endif
