#include "tests/support/workload.h"

#include "base/buf.h"
#include "base/mem.h"
#include "tests/support/scene.h"

#include <string.h>

#define MAX_KEYS 300
#define UNIQUE_VALUES 12

enum shape {
    KEYED,
    UNIQUE_N,
    KEYLESS, /* Its n is always 0, so rows of one id are twins. */
};

static struct model {
    const char *name;
    const char *columns;
    enum shape shape;
    int keys;
    int rows[MAX_KEYS]; /* How many have each id. */
    int n[MAX_KEYS];
} tables[] = {
    {.name = "hot", .columns = "id int PRIMARY KEY, n int", .keys = 4},
    {.name = "wide", .columns = "id bigint PRIMARY KEY, n int", .keys = MAX_KEYS},
    {.name = "other", .columns = "id int PRIMARY KEY, n int", .keys = 40},
    {.name = "named", .columns = "id text PRIMARY KEY, n int", .keys = 40},
    {.name = "swaps", .columns = "id int PRIMARY KEY, n int UNIQUE", .shape = UNIQUE_N, .keys = 8},
    {.name = "bare", .columns = "id int, n int", .shape = KEYLESS, .keys = 5},
};

static struct buf json;
static struct buf sql;
static const char *inputs[WORKLOAD_SIZE + 1];
static const char *scripts[WORKLOAD_SIZE + 1];

static int random_below(int below)
{
    return (int)scene_random((uint64_t)below);
}

static const char *json_id(const struct model *table, int id)
{
    return scene_format(strcmp(table->name, "named") == 0 ? "\"id\":\"%d\"" : "\"id\":%d", id);
}

static void add_change(const char *op, const char *table, const char *rest)
{
    buf_add_format(&json, "%s{\"op\":\"%s\",\"table\":\"%s\"%s}", json.size > 0 ? "," : "", op,
                   table, rest);
}

/* Adds the end of a statement that finds one row, and returns the change's key. */
static const char *find_row(const struct model *table, int id)
{
    buf_add_format(&sql, " WHERE ctid = (SELECT ctid FROM %s WHERE id = '%d' LIMIT 1);",
                   table->name, id);
    return scene_format(",\"key\":{%s%s}", json_id(table, id),
                        table->shape == KEYLESS ? ",\"n\":0,\"m\":0" : "");
}

static int free_n(const struct model *table)
{
    for (;;) {
        int n = random_below(table->shape == UNIQUE_N ? UNIQUE_VALUES : 1000000);
        bool taken = false;
        for (int id = 0; table->shape == UNIQUE_N && id < table->keys; id++) {
            taken = taken || (table->rows[id] > 0 && table->n[id] == n);
        }
        if (!taken) {
            return table->shape == KEYLESS ? 0 : n;
        }
    }
}

static void insert(struct model *table, int id)
{
    int n = table->n[id] = free_n(table);
    table->rows[id]++;
    buf_add_format(&sql, "INSERT INTO %s VALUES ('%d', %d, 0);", table->name, id, n);
    add_change("insert", table->name,
               scene_format(",\"row\":{%s,\"n\":%d,\"m\":0}", json_id(table, id), n));
}

static void set(struct model *table, int id, char column, int value)
{
    table->n[id] = column == 'n' ? value : table->n[id];
    buf_add_format(&sql, "UPDATE %s SET %c = %d", table->name, column, value);
    add_change("update", table->name,
               scene_format("%s,\"row\":{\"%c\":%d}", find_row(table, id), column, value));
}

static void move(struct model *table, int id, int to)
{
    table->rows[id]--;
    table->rows[to]++;
    table->n[to] = table->n[id];
    buf_add_format(&sql, "UPDATE %s SET id = '%d'", table->name, to);
    add_change("update", table->name,
               scene_format("%s,\"row\":{%s}", find_row(table, id), json_id(table, to)));
}

static void swap(struct model *table, int id, int other)
{
    int mine = table->n[id];
    int theirs = table->n[other];
    set(table, id, 'n', -1);
    set(table, other, 'n', mine);
    set(table, id, 'n', theirs);
}

static void change(struct model *table)
{
    int id = random_below(table->keys);
    int other = (id + 1 + random_below(table->keys - 1)) % table->keys;
    int dice = random_below(100);
    bool keyless = table->shape == KEYLESS;
    if (dice == 0 && random_below(3) == 0) {
        memset(table->rows, 0, sizeof table->rows);
        buf_add_format(&sql, "DELETE FROM %s;", table->name);
        add_change("truncate", table->name, "");
    } else if (table->rows[id] == 0 || (keyless && dice > 70)) {
        insert(table, id);
    } else if (dice < 20) {
        table->rows[id]--;
        buf_add_format(&sql, "DELETE FROM %s", table->name);
        add_change("delete", table->name, find_row(table, id));
    } else if (keyless || (dice < 50 && table->rows[other] == 0)) {
        move(table, id, other);
    } else if (dice < 50) {
        swap(table, id, other);
    } else {
        set(table, id, dice < 80 ? 'n' : 'm', free_n(table));
    }
}

static void fill_transaction(int lsn)
{
    static struct model pins = {.name = "pins"};
    if (lsn % WORKLOAD_PIN_EVERY == 0) {
        set(&pins, 0, 'n', lsn);
    } else if (lsn % WORKLOAD_PIN_EVERY == 1) {
        buf_add_format(&sql, "INSERT INTO pins VALUES (%d, 0, 0);", lsn);
        add_change("insert", "pins", scene_format(",\"row\":{\"id\":%d,\"n\":0,\"m\":0}", lsn));
    } else {
        int count = 1 + random_below(random_below(25) == 0 ? 40 : 3);
        bool one_table = random_below(2) == 0;
        struct model *table = NULL;
        for (int i = 0; i < count; i++) {
            table = one_table && i > 0 ? table : &tables[random_below(COUNT_OF(tables))];
            change(table);
        }
    }
}

void workload_generate(void)
{
    for (int lsn = 1; lsn <= WORKLOAD_SIZE; lsn++) {
        fill_transaction(lsn);
        inputs[lsn] = scene_format("{\"lsn\":%d,\"changes\":[%s]}\n", lsn, buf_text(&json));
        scripts[lsn] = scene_format("%s", buf_text(&sql));
        buf_free(&json);
        buf_free(&sql);
    }
}

void workload_create_tables(const char *url)
{
    const char *script = "CREATE TABLE pins (id int PRIMARY KEY, n int, m int);"
                         "INSERT INTO pins VALUES (0, 0, 0);";
    const char *view = "SELECT 'pins' AS name, id::text, n, m FROM pins";
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        const char *name = tables[i].name;
        script = scene_format("%sCREATE TABLE %s (%s, m int);", script, name, tables[i].columns);
        view = scene_format("%s UNION ALL SELECT '%s', id::text, n, m FROM %s", view, name, name);
    }
    scene_sql(url, scene_format("%sCREATE VIEW " WORKLOAD_VIEW " AS %s", script, view));
}

static const char *join(const char *const *texts, int after, int through)
{
    struct buf all = {0};
    for (int lsn = after + 1; lsn <= through; lsn++) {
        buf_add_text(&all, texts[lsn]);
    }
    const char *text = scene_format("%s", buf_text(&all));
    buf_free(&all);
    return text;
}

const char *workload_input(int after, int through)
{
    return join(inputs, after, through);
}

const char *workload_sql(int after, int through)
{
    return join(scripts, after, through);
}
