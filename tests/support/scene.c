#include "tests/support/scene.h"

#include "base/arena.h"
#include "base/buf.h"
#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "db/postgres.h"
#include "db/sqlite.h"
#include "db/url.h"
#include "tests/support/pg_server.h"
#include "tests/support/process.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    TIMEOUT_MS = 60000,
    SHORTEST_PAUSE_US = 3000,
    LONGEST_PAUSE_US = 100000,
};

static struct arena strings;
static char *folder;
static uint64_t random_state;

static void clear_environment(void)
{
    for (size_t i = 0; environ[i] != NULL;) {
        if (text_starts_with(environ[i], "LOCKSTEP_") ||
            (text_starts_with(environ[i], "PG") && environ[i][2] != '_')) {
            unsetenv(arena_copy(&strings, environ[i], strcspn(environ[i], "=")));
        } else {
            i++;
        }
    }
}

void scene_enter(void)
{
    const char *temporary = getenv("TMPDIR");
    char *name = mem_format("%s/lockstep-test-XXXXXX", temporary != NULL ? temporary : "/tmp");
    cr_assert(mkdtemp(name) != NULL && chdir(name) == 0, "%s: %s", name, strerror(errno));
    free(name);
    folder = getcwd(NULL, 0);
    clear_environment();
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info;
    (void)type;
    (void)walk;
    remove(path);
    return 0;
}

void scene_leave(void)
{
    process_end_all();
    pg_server_end_all();
    if (folder != NULL) {
        nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    }
    free(folder);
    folder = NULL;
    arena_free(&strings);
}

static const char *keep(struct buf *text)
{
    const char *kept = arena_copy(&strings, text->data, text->size);
    buf_free(text);
    return kept;
}

const char *scene_format(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    if (size < 0) {
        abort();
    }
    return keep(&(struct buf){.data = text, .size = (size_t)size});
}

const char *scene_path(const char *name)
{
    return scene_format("%s/%s", folder, name);
}

const char *scene_data(const char *name)
{
    return scene_format("%s/tests/data/%s", LOCKSTEP_SOURCE_DIR, name);
}

const char *scene_source(const char *name)
{
    return scene_format("%s/%s", LOCKSTEP_SOURCE_DIR, name);
}

void scene_write(const char *path, const char *text)
{
    scene_write_bytes(path, text, strlen(text));
}

void scene_write_bytes(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "we");
    if (file == NULL || (size > 0 && fwrite(data, size, 1, file) != 1) || fclose(file) != 0) {
        cr_assert_fail("cannot write %s: %s", path, strerror(errno));
    }
}

const char *scene_read(const char *path)
{
    struct buf text = scene_read_bytes(path);
    return keep(&text);
}

struct buf scene_read_bytes(const char *path)
{
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        cr_assert_fail("cannot read %s: %s", path, strerror(errno));
        return (struct buf){0};
    }
    struct buf text = {0};
    size_t size = 0;
    do {
        size = fread(buf_reserve(&text, BUFSIZ), 1, BUFSIZ, file);
        text.size += size;
    } while (size > 0);
    fclose(file);
    return text;
}

static struct sql *connect_to(const char *location, enum sqlite_mode mode, struct error *err)
{
    struct url url;
    if (!url_resolve(location, NULL, &url, err)) {
        return NULL;
    }
    struct postgres_options options = {
        .application = "test",
        .connect_timeout_ms = TIMEOUT_MS,
        .lock_timeout_ms = TIMEOUT_MS,
        .settings = "SET search_path = public, lockstep; RESET row_security",
    };
    struct sql *db = url.scheme == &url_postgres ? postgres_open(&url, &options, err)
                                                 : sqlite_open(url.location, mode, TIMEOUT_MS, err);
    url_free(&url);
    return db;
}

struct sql *scene_connect(const char *url)
{
    struct error err;
    struct sql *db = connect_to(url, SQLITE_MODE_READ, &err);
    ASSERT_OK(db != NULL, err);
    return db;
}

void scene_sql(const char *url, const char *statements)
{
    struct error err;
    struct sql *db = connect_to(url, SQLITE_MODE_CREATE, &err);
    bool ok = db != NULL && sql_script(db, statements, &err);
    sql_close(db);
    cr_assert(ok, "%s: %.500s: %s", url, statements, err.message);
}

const char *scene_query(const char *url, const char *query)
{
    struct error err;
    struct sql *db = connect_to(url, SQLITE_MODE_WRITE, &err);
    struct sql_rows *rows = db != NULL ? sql_query(db, query, NULL, &err) : NULL;
    sql_close(db);
    if (rows == NULL) {
        cr_assert_fail("%s: %s: %s", url, query, err.message);
    }
    struct buf text = {0};
    for (size_t row = 0; sql_rows_next(rows); row++) {
        buf_add_text(&text, row > 0 ? "\n" : "");
        for (size_t column = 0; column < sql_rows_width(rows); column++) {
            const char *cell = sql_rows_text(rows, column);
            buf_add_text(&text, column > 0 ? "|" : "");
            buf_add_text(&text, cell != NULL ? cell : "NULL");
        }
    }
    sql_rows_free(rows);
    return keep(&text);
}

int64_t scene_query_int(const char *url, const char *query)
{
    struct error err;
    int64_t result = 0;
    struct sql *db = connect_to(url, SQLITE_MODE_WRITE, &err);
    bool ok = db != NULL && sql_query_int(db, query, NULL, &result, &err);
    sql_close(db);
    if (!ok) {
        cr_assert_fail("%s: %s: %s", url, query, err.message);
    }
    return result;
}

long scene_setting(const char *variable, long usual)
{
    const char *asked = getenv(variable);
    long number = asked != NULL ? strtol(asked, NULL, 10) : usual;
    cr_assert_gt(number, 0, "%s must be a positive number", variable);
    return number;
}

void scene_seed(uint64_t seed)
{
    const char *chosen = getenv("TEST_SEED");
    random_state = chosen != NULL ? strtoull(chosen, NULL, 10) : seed;
    fprintf(stderr, "TEST_SEED=%" PRIu64 "\n", random_state);
}

/* SplitMix64. */
uint64_t scene_random(uint64_t below)
{
    random_state += UINT64_C(0x9E3779B97F4A7C15);
    uint64_t mixed = random_state;
    mixed = (mixed ^ (mixed >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    mixed = (mixed ^ (mixed >> 27)) * UINT64_C(0x94D049BB133111EB);
    return below > 0 ? (mixed ^ (mixed >> 31)) % below : 0;
}

void scene_pause(int64_t *since_us, const char *condition, const char *file, int line)
{
    int64_t now_us = clock_monotonic_us();
    if (*since_us == 0) {
        *since_us = now_us;
    }
    if (now_us - *since_us > TIMEOUT_MS * US_PER_MS) {
        process_show_logs();
        cr_assert_fail("%s:%d: waited in vain for %s", file, line, condition);
    }
    /* A look can cost a process or a connection, and takes the processor from what is awaited. */
    int64_t pause_us = SHORTEST_PAUSE_US + (now_us - *since_us) / 4;
    usleep((useconds_t)(pause_us < LONGEST_PAUSE_US ? pause_us : LONGEST_PAUSE_US));
}

void scene_assert_text(const char *actual, const char *expected, const char *file, int line)
{
    cr_assert(text_equal(actual, expected), "%s:%d: expected\n%.4000s\nbut got\n%.4000s", file,
              line, expected != NULL ? expected : "(null)", actual != NULL ? actual : "(null)");
}

void scene_assert_contains(const char *text, const char *part, const char *file, int line)
{
    cr_assert(text != NULL && strstr(text, part) != NULL, "%s:%d: no \"%s\" in\n%.4000s", file,
              line, part, text != NULL ? text : "(null)");
}
