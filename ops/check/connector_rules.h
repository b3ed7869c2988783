/* What each setting of a Debezium connector must be, and what happens otherwise. */
#ifndef OPS_CHECK_CONNECTOR_RULES_H
#define OPS_CHECK_CONNECTOR_RULES_H

#include "db/checklist.h"

enum connector_kind {
    CONNECTOR_POSTGRES = 1,
    CONNECTOR_MYSQL = 2,
    CONNECTOR_ANY = CONNECTOR_POSTGRES | CONNECTOR_MYSQL,
};

struct connector_rule {
    enum connector_kind kinds;
    enum checklist_result result; /* If it is broken. */
    const char *name;             /* A * stands for any text. */
    /* The safe configuration has this value. NULL if it leaves the setting out. */
    const char *safe;
    /* What else will do, each after a comma. An empty entry is the setting left out; * is any
     * value. */
    const char *also;
    const char *otherwise;
};

/* Ends with {0}. */
extern const struct connector_rule connector_rules[];

#endif
