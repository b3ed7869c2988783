/* A user's own SQL on the control store, which can change nothing. */
#ifndef COORDINATOR_STORE_QUERY_H
#define COORDINATOR_STORE_QUERY_H

#include "base/arena.h"
#include "coordinator/store/control.h"
#include "message/table.h"
#include "message/value.h"

/* A larger result is ERROR_INPUT. */
#define QUERY_LIMIT_MB 256

/* Start from {0}, and free it even after a failure. */
struct query_result {
    struct table table;   /* The columns, with names made distinct. */
    struct value *values; /* Row after row. Text has a NUL after it. */
    size_t value_count;
    size_t value_capacity;
    size_t bytes;
    struct arena arena;
};

/* Runs one statement. Bad SQL, or any that would write, is ERROR_INPUT. A stored URL in the result
 * has its password masked: that guards against accidents, not against a reader of the store. */
bool query_run(struct control *control, const char *text, struct query_result *result,
               struct error *err);
void query_result_free(struct query_result *result);

/* For back ends. Both copy what they are given. */
void query_set_columns(struct query_result *result, const char *const *names, size_t count);
bool query_add_value(struct query_result *result, struct value value, struct error *err);

/* For back ends: the error of a statement that would write. False. */
bool query_refuse_write(struct error *err);

#endif
