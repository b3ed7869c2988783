/* A scratch folder for one test, and the means to act in it and look at it.
 *
 * Criterion runs each test in a process of its own. Declare a suite with
 *     TestSuite(name, .init = scene_enter, .fini = scene_leave);
 * Every helper fails the test when it cannot do its job. Strings that helpers return live until
 * scene_leave. */
#ifndef TESTS_SUPPORT_SCENE_H
#define TESTS_SUPPORT_SCENE_H

#include "base/buf.h"
#include "base/error.h"

#include <criterion/criterion.h>
#include <stdint.h>

/* Makes a temporary folder the working directory, and unsets our variables and libpq's. */
void scene_enter(void);

/* Kills what the test left running, and removes the folder. */
void scene_leave(void);

const char *scene_format(const char *format, ...) PRINTF_LIKE(1);

/* The absolute path of a file in the scene, in tests/data, and in the checkout. */
const char *scene_path(const char *name);
const char *scene_data(const char *name);
const char *scene_source(const char *name);

void scene_write(const char *path, const char *text);
const char *scene_read(const char *path);

/* The same for any bytes. The caller frees the buffer. */
void scene_write_bytes(const char *path, const void *data, size_t size);
struct buf scene_read_bytes(const char *path);

/* Runs statements on the database at `url`, as an outside client would. Creates a SQLite file. */
void scene_sql(const char *url, const char *statements);

/* A connection like that of scene_query, for the caller to close. */
struct sql *scene_connect(const char *url);

/* Rows joined by newlines and columns by "|", with NULL spelled out and booleans as 1 or 0. */
const char *scene_query(const char *url, const char *query);
int64_t scene_query_int(const char *url, const char *query);

/* The positive number in a variable that makes a test longer, or `usual` if it is not set. */
long scene_setting(const char *variable, long usual);

/* Seeded from $TEST_SEED, else from `seed`, and logged so that a failure can be replayed. */
void scene_seed(uint64_t seed);
uint64_t scene_random(uint64_t below);

/* Waits until `condition` holds, failing the test after a minute. */
#define AWAIT(condition)                                                                           \
    for (int64_t await_since = 0; !(condition);)                                                   \
    scene_pause(&await_since, #condition, __FILE__, __LINE__)

void scene_pause(int64_t *since_us, const char *condition, const char *file, int line);

/* For calls that take `&err`: ASSERT_OK(sql_commit(db, &err), err). */
#define ASSERT_OK(call, err) cr_assert((call), "%s: %s", #call, (err).message)

#define ASSERT_TEXT(actual, expected) scene_assert_text(actual, expected, __FILE__, __LINE__)
#define ASSERT_CONTAINS(text, part) scene_assert_contains(text, part, __FILE__, __LINE__)

void scene_assert_text(const char *actual, const char *expected, const char *file, int line);
void scene_assert_contains(const char *text, const char *part, const char *file, int line);

#endif
