/* Columns as the setting ignore_columns lists them: people.tax, hr.staff.pay?. No I/O. */
#ifndef MESSAGE_COLUMN_LIST_H
#define MESSAGE_COLUMN_LIST_H

#include "message/definition.h"
#include "message/schema_change.h"

/* A fact of a schema change: column `name` of table `parent` is ignored once it has run. */
#define FACT_IGNORED_COLUMN "ignored column"

struct listed_column {
    const char *table; /* As changes name it. */
    const char *name;
    bool may_be_absent; /* Written with a question mark after it. */
};

struct column_list {
    struct listed_column *items;
    size_t count;
    bool fold_case; /* Names ignore ASCII letter case. */
    /* In a reverse group: the target may hold the only copy of their values. */
    bool is_at_target;
};

/* Reads one entry into `arena`. One that is not TABLE.COLUMN is ERROR_INPUT. */
bool listed_column_parse(const char *entry, struct arena *arena, struct listed_column *column,
                         struct error *err);
const char *listed_column_text(const struct listed_column *column, struct arena *arena);

struct column_list column_list_copy(const struct column_list *list, struct arena *arena);
bool column_list_equal(const struct column_list *a, const struct column_list *b);

bool column_list_same_name(const struct column_list *list, const char *a, const char *b);

/* Whether `item`, which is judged as one of `list`, stands for this column. */
bool column_list_matches(const struct column_list *list, const struct listed_column *item,
                         const char *table, const char *column);
bool column_list_has(const struct column_list *list, const char *table, const char *column);

/* Whether an item may stand for a column of the table. */
bool column_list_has_table(const struct column_list *list, const char *table);

/* The index of the column that `item` stands for; `column_count` if there is none. */
size_t column_list_find(const struct column_list *list, const struct listed_column *item,
                        const struct table *table);

/* Takes the listed columns out of each definition. */
void column_list_leave_out(const struct column_list *list, struct definitions *tables);

/* Sets ERROR_INPUT, for a listed column by which rows are found. */
bool column_list_refuse_key(const char *table, const char *column, struct error *err);

#endif
