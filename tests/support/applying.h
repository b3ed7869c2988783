/* A claimed target with one table, t, whose source columns are a, b and c. */
#ifndef TESTS_SUPPORT_APPLYING_H
#define TESTS_SUPPORT_APPLYING_H

#include "targets/target.h"
#include "tests/support/scene.h"

#define ROW(...) ((const struct value[3]){__VA_ARGS__})
#define INT(n)                                                                                     \
    {                                                                                              \
        .kind = VALUE_INT, .integer = (n)                                                          \
    }
#define TEXT(s)                                                                                    \
    {                                                                                              \
        .kind = VALUE_TEXT, .size = sizeof(s) - 1, .data = (s)                                     \
    }
#define DECIMAL(s)                                                                                 \
    {                                                                                              \
        .kind = VALUE_DECIMAL, .size = sizeof(s) - 1, .data = (s)                                  \
    }
#define NIL                                                                                        \
    {                                                                                              \
        .kind = VALUE_NULL                                                                         \
    }

struct applying {
    struct url url;
    bool is_receiver;
    struct target *target;
    int64_t epoch;
    struct column columns[3];
    struct table table;
    struct error err;
};

/* Runs `schema` at `url` if that is a database, then claims queue q of group g. */
void applying_start(struct applying *applying, const char *url, const char *schema);
void applying_stop(struct applying *applying);

/* One change in a transaction of its own, forced if it conflicts and `force` is set. Returns "ok",
 * "duplicate", "missing", "forced", "partial" or the error's message. */
const char *applying_try(struct applying *applying, enum change_op op, const struct value *key,
                         const struct value *row, bool force);

#endif
