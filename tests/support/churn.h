/* An application that does to a SQLite file all that trigger capture finds hard: every conflict
 * clause, on every kind of key and unique index, with triggers and foreign keys of its own. */
#ifndef TESTS_SUPPORT_CHURN_H
#define TESTS_SUPPORT_CHURN_H

/* Makes the tables. Each transaction keeps the sum of left_side.n and right_side.n at zero. */
void churn_create(const char *path);

/* Adds the application's triggers. */
void churn_add_triggers(const char *path);

/* Runs transactions drawn with scene_random. */
void churn_run(const char *path, int count);

/* Every row of the tables, with its types, in a fixed order. */
const char *churn_dump(const char *path);

#endif
