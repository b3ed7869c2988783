/* The baseline for draining: one connection, prepared statements, and rows already in memory.
 *
 *     plain_loop TARGET KEYS ROWS_PER_COMMIT TABLES_PER_COMMIT TABLE...
 *
 * KEYS holds equally many native 64-bit ids for each table, one table after another. The nth id of
 * a table has its stamp set to n. Prints the seconds that the updates took. */
#include "base/clock.h"
#include "base/mem.h"
#include "bench/tool.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Keep these as the SQLite target's connection has them. */
#define PRAGMAS                                                                                    \
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864;"  \
    "PRAGMA foreign_keys = OFF; PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 10000"

enum {
    ARG_TARGET = 1,
    ARG_KEYS,
    ARG_ROWS_PER_COMMIT,
    ARG_TABLES_PER_COMMIT,
    ARG_TABLES
};

static int64_t *read_keys(const char *path, int64_t *count)
{
    struct stat status;
    FILE *file = fopen(path, "rb");
    if (!file || fstat(fileno(file), &status) != 0) {
        tool_fail("cannot open %s", path);
    }
    size_t size = (size_t)status.st_size;
    int64_t *keys = mem_alloc(size);
    if (fread(keys, 1, size, file) != size) {
        tool_fail("cannot read %s", path);
    }
    fclose(file);
    *count = (int64_t)(size / sizeof(*keys));
    return keys;
}

static sqlite3_stmt *prepare_update(sqlite3 *db, const char *table)
{
    char *text = mem_format("UPDATE %s SET stamp = ?1 WHERE id = ?2", table);
    sqlite3_stmt *update = tool_prepare(db, text);
    free(text);
    return update;
}

static void update_rows(sqlite3_stmt *update, const int64_t *keys, int64_t first, int64_t end)
{
    for (int64_t i = first; i < end; i++) {
        sqlite3_bind_int64(update, 1, i + 1);
        sqlite3_bind_int64(update, 2, keys[i]);
        tool_run(update);
    }
}

int main(int argc, char **argv)
{
    if (argc <= ARG_TABLES) {
        tool_fail("usage: plain_loop TARGET KEYS ROWS_PER_COMMIT TABLES_PER_COMMIT TABLE...");
    }
    int tables = argc - ARG_TABLES;
    int64_t together = tool_count(argv[ARG_TABLES_PER_COMMIT]);
    if (tables % together != 0) {
        tool_fail("TABLES_PER_COMMIT must divide the number of tables");
    }
    int64_t per_turn = (tool_count(argv[ARG_ROWS_PER_COMMIT]) + together - 1) / together;
    int64_t key_count = 0;
    int64_t *keys = read_keys(argv[ARG_KEYS], &key_count);
    int64_t per_table = key_count / tables;

    sqlite3 *db = tool_open(argv[ARG_TARGET]);
    tool_exec(db, PRAGMAS);
    sqlite3_stmt **updates = (sqlite3_stmt **)mem_zeroed((size_t)tables, sizeof(sqlite3_stmt *));
    for (int table = 0; table < tables; table++) {
        updates[table] = prepare_update(db, argv[ARG_TABLES + table]);
    }

    int64_t start_us = clock_monotonic_us();
    for (int64_t first = 0; first < per_table; first += per_turn) {
        int64_t end = per_table - first > per_turn ? first + per_turn : per_table;
        for (int table = 0; table < tables; table++) {
            if (table % together == 0) {
                tool_exec(db, "BEGIN IMMEDIATE");
            }
            update_rows(updates[table], keys + table * per_table, first, end);
            if ((table + 1) % together == 0) {
                tool_exec(db, "COMMIT");
            }
        }
    }
    printf("%.6f\n", (double)(clock_monotonic_us() - start_us) / US_PER_SECOND);

    for (int table = 0; table < tables; table++) {
        sqlite3_finalize(updates[table]);
    }
    sqlite3_close(db);
    free((void *)updates);
    free(keys);
    return EXIT_SUCCESS;
}
