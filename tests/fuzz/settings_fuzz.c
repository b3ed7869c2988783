/* What users type: URLs, times, LSNs, numbers, lists of tables, addresses, indexes, the words of
 * modify, and the config file. The first byte picks the parser. What is accepted must read back
 * from its stored form, and a password must stay hidden whatever is around it. */
#include "audit/sqlite/clauses.h"
#include "audit/tokens.h"
#include "audit/virtual_table.h"
#include "base/mem.h"
#include "base/secret.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "ops/config/config.h"
#include "ops/modify/modification.h"
#include "queue/kafka/address.h"
#include "server/access.h"
#include "sources/sqlite/index_text.h"
#include "targets/number.h"
#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define FOLDER "/no/such/folder"
#define PASSWORD "\1hidden\1"
#define MAX_WORDS 16
#define MAX_INDEX_TERMS 3

static bool accepted(bool ok, struct error *err)
{
    REQUIRE_OK(ok || err->kind == ERROR_INPUT, err);
    return fuzz_accepted(ok, err);
}

static void require_hidden(const char *before, const char *text, const char *after)
{
    char *url = mem_format("%s%s%s", before, text, after);
    char *shown = url_redact(url);
    REQUIRE(strstr(text, "hidden") != NULL || strstr(shown, PASSWORD) == NULL);
    free(shown);
    free(url);
}

static void read_kafka_address(const struct url *url)
{
    struct error err = {0};
    struct kafka_address address;
    if (accepted(kafka_address_parse(url, &address, &err), &err)) {
        REQUIRE(address.brokers[0] != '\0' && address.topic[0] != '\0');
        char *text = mem_strdup(url->location);
        kafka_address_scrub(&address, text);
        free(text);
    }
    kafka_address_free(&address);
}

static void read_url(const char *text)
{
    url_add_scheme(&kafka_scheme);
    require_hidden("postgresql://user:", text, PASSWORD "@host/db");
    require_hidden("postgresql://user:" PASSWORD "@", text, "");
    require_hidden("postgresql://", text, "?password=" PASSWORD);
    require_hidden("kafka://", text, "&sasl.password=" PASSWORD);
    require_hidden("https://host/", text, PASSWORD);

    struct error err = {0};
    char *stored = url_rebase(text, FOLDER "/a", FOLDER "/b", &err);
    /* Following a reference would read whatever file or variable the fuzzer names. */
    bool is_reference = strncasecmp(text, "env:", 4) == 0 || strncasecmp(text, "file:", 5) == 0;
    if (fuzz_accepted(stored != NULL, &err) && !is_reference) {
        struct url given;
        struct url again;
        REQUIRE_OK(url_resolve(text, FOLDER "/a", &given, &err), &err);
        REQUIRE_OK(url_resolve(stored, FOLDER "/b", &again, &err), &err);
        REQUIRE(given.scheme == again.scheme && text_equal(given.location, again.location));
        if (given.scheme == &kafka_scheme) {
            read_kafka_address(&given);
        }
        url_free(&given);
        url_free(&again);
    }
    free(stored);
}

/* As the contents of a file that file:PATH names. */
static void read_url_file(struct wire bytes)
{
    int fd = memfd_create("url", MFD_CLOEXEC);
    REQUIRE(fd >= 0 && write(fd, bytes.at, bytes.left) == (ssize_t)bytes.left);
    struct error err = {0};
    char *reference = mem_format("file:/proc/self/fd/%d", fd);
    char *line = url_follow(reference, NULL, &err);
    if (accepted(line != NULL, &err)) {
        REQUIRE(line[0] != '\0' && strpbrk(line, "\r\n") == NULL);
        REQUIRE(memmem(bytes.at, bytes.left, line, strlen(line)) != NULL);
    }
    free(line);
    free(reference);
    close(fd);
}

static void read_numbers(struct wire bytes)
{
    char *text = fuzz_copy(bytes);
    char written[64];
    int64_t number = 0;
    int64_t again = 0;
    if (lsn_parse(text, bytes.left, &number)) {
        (void)snprintf(written, sizeof written, "%" PRIX64 "/%" PRIX32, (uint64_t)number >> 32,
                       (uint32_t)number);
        REQUIRE(number > LSN_NONE && lsn_parse(written, strlen(written), &again));
        REQUIRE(again == number);
    }
    struct number decimal;
    bool is_integer = number_parse(text, bytes.left, &decimal) && number_to_int64(&decimal, &again);
    if (text_to_int64(text, bytes.left, &number)) {
        REQUIRE(is_integer && again == number);
    }
    if (is_integer) {
        char *ended = mem_format("%.*s", (int)bytes.left, text);
        REQUIRE(strtod(ended, NULL) == (double)again);
        free(ended);
    }
    if (timestamp_parse(text, bytes.left, &number)) {
        const struct timestamp_text forms[] = {timestamp_iso(number), timestamp_sql(number)};
        for (size_t i = 0; i < COUNT_OF(forms); i++) {
            REQUIRE(timestamp_parse(forms[i].text, strlen(forms[i].text), &again));
            REQUIRE(again == number);
        }
    }
    free(text);
}

static void read_tables(const char *text)
{
    struct error err = {0};
    struct arena arena = {0};
    struct buf written = {0};
    struct table_list list;
    struct table_list again;
    if (accepted(table_list_parse(text, &arena, &list, &err), &err)) {
        for (size_t i = 0; i < list.count; i++) {
            table_list_add(&written, list.names[i]);
        }
        REQUIRE_OK(table_list_parse(buf_text(&written), &arena, &again, &err), &err);
        REQUIRE(again.count == list.count);
        for (size_t i = 0; i < list.count; i++) {
            REQUIRE(text_equal(again.names[i], list.names[i]));
        }
    }
    buf_free(&written);
    arena_free(&arena);
}

static void read_index(const char *sql)
{
    struct arena arena = {0};
    const char *terms[MAX_INDEX_TERMS];
    const char *where = NULL;
    size_t fits = 0;
    for (size_t count = 1; count <= MAX_INDEX_TERMS; count++) {
        fits += index_text_split(sql, &arena, terms, count, &where);
    }
    REQUIRE(fits <= 1);
    const char *table = arena_format(&arena, "CREATE VIRTUAL TABLE %s", sql);
    REQUIRE(virtual_table_kind(table) != VIRTUAL_NONE);
    table = arena_format(&arena, "CREATE VIRTUAL TABLE t USING fts5 (%s", sql);
    REQUIRE(virtual_table_uses(table, "fts5") && virtual_table_kind(table) != VIRTUAL_UNKNOWN);
    arena_free(&arena);
}

static void read_definition(const char *sql)
{
    struct buf text = {0};
    struct facts facts = {0};
    const char *at = clauses_find_list(sql);
    while (*at == '(' || *at == ',') {
        const char *before = at;
        clauses_read(&at, "t", &text, &facts);
        REQUIRE(at > before);
    }
    tokens_add_plain(&text, sql, NULL);
    REQUIRE(tokens_same_query(sql, sql));
    (void)tokens_same_query(sql, buf_text(&text));
    facts_free(&facts);
    buf_free(&text);
}

static void read_access(char *text)
{
    struct error err = {0};
    union access_address address;
    union access_address again;
    if (accepted(access_choose_address(text, true, &address, &err), &err)) {
        struct access_address_text written = access_format_address(&address);
        REQUIRE_OK(access_choose_address(written.text, true, &again, &err), &err);
        REQUIRE(text_equal(access_format_address(&again).text, written.text));
        REQUIRE(access_is_local_host(written.text) == access_is_loopback(&address));
    }
    (void)access_is_local_host(text);
    if (accepted(secret_check_token(text, &err), &err)) {
        REQUIRE(strpbrk(text, " \r\n") == NULL);
    }
}

/* One word a line. */
static void read_words(char *text, const char *name)
{
    const char *words[MAX_WORDS];
    size_t count = 0;
    while (text != NULL && count < MAX_WORDS) {
        words[count++] = strsep(&text, "\n");
    }
    struct error err = {0};
    struct modification change;
    const struct group_state group = {"group", .settings = settings_default()};
    bool ok = fuzz_accepted(modification_parse(&change, &group, name, words, count, &err), &err);
    for (size_t i = 0; ok && i < change.setting_count; i++) {
        const struct assignment *setting = &change.settings[i];
        if (setting->value != NULL) {
            struct settings settings = settings_default();
            REQUIRE_OK(settings_set(&settings, setting->key, setting->value, &err), &err);
            char *again = settings_get(&settings, setting->key);
            REQUIRE(text_equal(again, setting->value));
            free(again);
        }
    }
    modification_free(&change);
}

/* Export masks secrets, and is given the store and the token that a file may leave out. */
static json_t *export(struct config *config)
{
    for (size_t i = 0; i < config->group_count; i++) {
        struct config_group *group = &config->groups[i];
        group->source_token = group->source_token != NULL ? group->source_token : "0";
        for (size_t j = 0; j < group->queue_count; j++) {
            struct config_queue *queue = &group->queues[j];
            queue->store = queue->store != NULL ? queue->store : "queue.db";
        }
    }
    return config_to_json(config);
}

static void read_config(struct wire bytes)
{
    struct error err = {0};
    struct config config = {0};
    struct config again = {0};
    if (fuzz_accepted(config_parse(bytes.at, bytes.left, &config, &err), &err)) {
        json_t *exported = export(&config);
        char *text = json_dumps(exported, 0);
        REQUIRE(text != NULL);
        REQUIRE_OK(config_parse(text, strlen(text), &again, &err), &err);
        json_t *twice = export(&again);
        REQUIRE(json_equal(twice, exported) || strstr(text, "***") != NULL);
        json_decref(twice);
        json_decref(exported);
        free(text);
    }
    arena_free(&again.arena);
    arena_free(&config.arena);
}

void fuzz_one(struct wire input)
{
    uint8_t parser = wire_byte(&input);
    char *text = mem_zeroed(input.left + 1, 1);
    memcpy(text, input.at, input.left);
    if (parser == 'u') {
        read_url(text);
    } else if (parser == 'f') {
        read_url_file(input);
    } else if (parser == 'i') {
        read_index(text);
        read_definition(text);
    } else if (parser == 'n') {
        read_numbers(input);
    } else if (parser == 't') {
        read_tables(text);
    } else if (parser == 'a') {
        read_access(text);
    } else if (parser == 'g' || parser == 'q') {
        read_words(text, parser == 'g' ? "group" : "queue");
    } else {
        read_config(input);
    }
    free(text);
}

static const char *const seeds[] = {
    "upostgresql://me:pw@db.example:5432/bank?sslmode=require&password=x",
    "usqlite:../a/./b.db",
    "uenv:TARGET",
    "ufile:secrets/url",
    "uhost=db.example password=x",
    "ukafka://a.example:9092,[::1]/topic?sasl.password=a%26b&ssl.ca.location=ca.pem",
    "f\xef\xbb\xbf t.db\r\n",
    "iCREATE INDEX 'i(' ON [t](f(a, `b`) DESC, /* c */ d ASC) WHERE e > 0 -- f",
    "n -12.50e+3 ",
    "n16/B374D848",
    "n-9223372036854775807",
    "n2026-03-01T10:00:00.123456+01:30",
    "n20240229 2359 UTC",
    "n9999-12-31 23:59:59,9999999Z",
    "taccounts, audit_*,'a,''b' ,none",
    "a127.0.0.1:7480",
    "a[::1]:7480",
    "a0123456789abcdef\r\n",
    "gapplyupto=2026-03-01T10:00:00Z\ntarget=t.db\nsource=none\npause\nignore_tables=a,b",
    "galert_url=https://hooks.example/key\nmode=step\nskiptrans=0/10\nmcgsyncoff",
    "galert_url=file:hook\nconflict=default",
    "gignore_tables+=a,b*\nignore_tables-=a",
    "greopen\ntrust\npurgeq",
    "qtables+=a,b\ntables-=c\nresume\nagents=8\nmcgsyncon",
    ("c{'version':1,'groups':{'g':{'target':'t.db','source':'postgresql://u:p@db.example/d',"
     "'source_token':'0a','settings':{'mode':'step','alert_url':'env:HOOK','step_ms':5},'queues':"
     "{'q':{'store':'q.db','tables':['a','b*'],'settings':{'sync':'off'}}}}}}"),
    ("c\xef\xbb\xbf{'version':1,'groups':{'g':{'target':'env:T','source':null,'settings':"
     "{'ignore_tables':'a,b','alert_url':'file:hook'}}}}"),
};

void fuzz_make_seeds(void)
{
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        fuzz_seed_json(seeds[i]);
    }
    const struct settings defaults = settings_default();
    for (size_t i = 0; settings_key(i) != NULL; i++) {
        char *value = settings_get(&defaults, settings_key(i));
        char *word = mem_format("g%s=%s", settings_key(i), value);
        fuzz_seed(word, strlen(word));
        free(word);
        free(value);
    }
}
