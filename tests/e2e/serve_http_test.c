#include "base/text.h"
#include "tests/support/mishap.h"
#include "tests/support/pg_server.h"
#include "tests/support/port.h"
#include "tests/support/report.h"
#include "tests/support/serving.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TOKEN "0123456789abcdef-token"
#define SECRET "4111-1111"
#define ACCOUNTS "{group=\"bank\",queue=\"accounts\""

static const struct bank_stream *stream;

static void arrange(void)
{
    stream = bank_enter(1, 40, NULL);
}

TestSuite(serve, .init = arrange, .fini = scene_leave);

static const char *body_of(struct serving server, const char *path)
{
    struct answer answer = serving_get(server, path, NULL);
    cr_assert_eq(answer.status, 200, "%s", answer.headers);
    return answer.body;
}

static struct outcome stop(struct serving server)
{
    return process_expect(process_kill(server.process, SIGTERM), 0, __FILE__, __LINE__);
}

static void assert_succeeds(struct process *process)
{
    process_expect(process_wait(process), 0, __FILE__, __LINE__);
}

static void assert_rules_name_real_metrics(const char *metrics)
{
    const char *rules = scene_source("packaging/prometheus/alerts.yml");
    assert_succeeds(process_start(ARGV("promtool", "check", "rules", rules)));
    const char *name = strstr(scene_read(rules), "lockstep_");
    cr_assert_not_null(name);
    for (; name != NULL; name = strstr(name + 1, "lockstep_")) {
        int size = (int)strspn(name, "abcdefghijklmnopqrstuvwxyz_");
        ASSERT_CONTAINS(metrics, scene_format("# TYPE %.*s ", size, name));
    }
}

Test(serve, metrics_tell_of_a_stall_and_count_each_transaction_once)
{
    struct serving server = serving_start(NULL);
    body_of(server, "readyz");
    mishap_cut_feeds(stream, 30, 25, 20);
    bank_apply_all();
    AWAIT(strstr(body_of(server, "metrics"), "transactions_total" ACCOUNTS "} 20\n") != NULL);
    AWAIT(strstr(body_of(server, "metrics"), "applied_lsn" ACCOUNTS "} 200\n") != NULL);
    const char *metrics = body_of(server, "metrics");
    ASSERT_CONTAINS(metrics, "lockstep_group_safe_lsn{group=\"bank\"} 200\n");
    ASSERT_CONTAINS(metrics, "lockstep_group_recoverable{group=\"bank\"} 1\n");
    ASSERT_CONTAINS(metrics, "read_lsn" ACCOUNTS "} 300\n");
    ASSERT_CONTAINS(metrics, "holds_group{group=\"bank\",queue=\"history\"} 1\n");
    ASSERT_CONTAINS(metrics, "latency_seconds_total" ACCOUNTS ",part=\"dbms_time\"} ");
    const char *forecast = LOCKSTEP_OK("failover", "bank", "--dry-run", "--json").out;
    ASSERT_FIELD(forecast, "stranded.accounts", "10");
    ASSERT_CONTAINS(metrics, "stranded_transactions" ACCOUNTS "} 10\n");

    struct process *promtool = process_start(ARGV("promtool", "check", "metrics"));
    process_send(promtool, metrics);
    assert_succeeds(promtool);
    assert_rules_name_real_metrics(metrics);

    bank_put(stream, "accounts", 31, 40);
    AWAIT(strstr(body_of(server, "metrics"), "stranded_transactions" ACCOUNTS "} 20\n") != NULL);
    ASSERT_CONTAINS(body_of(server, "metrics"), "transactions_total" ACCOUNTS "} 20\n");
    stop(server);
}

Test(serve, metrics_tell_what_a_postgresql_slot_keeps)
{
    const char *source = pg_server_url(pg_server_new(NULL), "shop");
    scene_sql(source, "CREATE TABLE orders (id int PRIMARY KEY)");
    LOCKSTEP_OK("group", "create", "shop", "--source", source, "--target", "shop.db");
    LOCKSTEP_OK("queue", "add", "orders", "--group", "shop", "--tables", "*");
    LOCKSTEP_OK("load", "shop");
    scene_sql(source, "INSERT INTO orders SELECT generate_series(1, 1000)");
    struct serving server = serving_start(NULL);
    AWAIT(serving_get(server, "readyz", NULL).status == 200);
    const char *metrics = body_of(server, "metrics");
    const char *name = "source_held_bytes{group=\"shop\"} ";
    ASSERT_CONTAINS(metrics, name);
    cr_assert_gt(strtod(strstr(metrics, name) + strlen(name), NULL), 50000);
    ASSERT_CONTAINS(metrics, "capture_stopped{group=\"shop\",capture=\"shop\"} 0\n");
    stop(server);
}

Test(serve, a_lost_control_store_is_stale_until_it_returns)
{
    struct serving server = serving_start(NULL);
    AWAIT(serving_get(server, "readyz", NULL).status == 200);
    cr_assert_eq(rename("lockstep.db", "away.db"), 0);
    AWAIT(serving_get(server, "readyz", NULL).status == 503);
    ASSERT_TEXT(body_of(server, "healthz"), "ok\n");
    const char *status = body_of(server, "status.json");
    ASSERT_CONTAINS(report_field(status, "error"), "lockstep.db");
    ASSERT_FIELD(status, "groups.0.name", "bank");
    const char *metrics = body_of(server, "metrics");
    ASSERT_CONTAINS(metrics, "lockstep_up 0\n");
    cr_assert_null(strstr(metrics, "recoverable"));
    cr_assert_eq(rename("away.db", "lockstep.db"), 0);
    AWAIT(serving_get(server, "readyz", NULL).status == 200);
    stop(server);
}

Test(serve, a_read_that_hangs_holds_up_neither_requests_nor_the_exit)
{
    scene_write("target.url", scene_path("other.db"));
    scene_sql("other.db", "CREATE TABLE t (id INTEGER PRIMARY KEY)");
    LOCKSTEP_OK("group", "create", "other", "--target", "file:target.url");
    /* Opening a pipe that nobody writes never returns. */
    cr_assert(remove("target.url") == 0 && mkfifo("target.url", 0600) == 0);
    struct serving server = serving_start(NULL);
    ASSERT_CONTAINS(report_field(body_of(server, "status.json"), "error"), "slow to answer");
    cr_assert_eq(serving_get(server, "readyz", NULL).status, 503);
    stop(server);
}

Test(serve, answers_only_get_and_head_for_a_local_host)
{
    struct serving server = serving_start(NULL);
    struct answer head = serving_get(server, "", ARGV("--head"));
    cr_assert_eq(head.status, 200);
    ASSERT_CONTAINS(head.headers, "Content-Security-Policy: default-src 'none';");
    struct answer post = serving_get(server, "metrics", ARGV("--data", "x"));
    cr_assert_eq(post.status, 405);
    ASSERT_CONTAINS(post.headers, "Allow: GET, HEAD");
    cr_assert_eq(serving_get(server, "", ARGV("-X", "GET", "--data", "x")).status, 400);
    cr_assert_eq(serving_get(server, "lockstep.db", NULL).status, 404);
    cr_assert_eq(serving_get(server, "metrics", ARGV("-H", "Host: a.example")).status, 403);

    const char *taken = scene_format("%.*s", (int)strlen(server.url) - 8, server.url + 7);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "serve", "--listen", taken).err, "already in use");
    stop(server);
}

Test(serve, over_tls_the_token_opens_all_but_health_and_is_never_printed)
{
    scene_write("token", TOKEN "\n");
    port_make_certificate();
    struct serving server = serving_start(
        ARGV("--token-file", "token", "--tls-cert", "certificate.pem", "--tls-key", "key.pem"));
    cr_assert(text_starts_with(server.url, "https://"));
    static const struct {
        const char *path, *option, *value;
        int status;
    } cases[] = {
        {"metrics", "--oauth2-bearer", TOKEN, 200},
        {"", "--user", "anyone:" TOKEN, 200},
        {"metrics", "--oauth2-bearer", TOKEN "x", 401},
        {"status.json", "--user", TOKEN ":", 401},
        {"status.json", "-H", "Authorization: Basic !", 401},
        {"status.json", NULL, NULL, 401},
        {"", NULL, NULL, 401},
        {"healthz", "-H", "Host: a.example", 200},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct answer answer =
            serving_get(server, cases[i].path,
                        ARGV("--cacert", "certificate.pem", cases[i].option, cases[i].value));
        cr_assert_eq(answer.status, cases[i].status, "case %zu: %s", i, answer.headers);
    }
    struct outcome outcome = stop(server);
    cr_assert_null(strstr(scene_format("%s%s", outcome.out, outcome.err), TOKEN));
}

Test(serve, refuses_bad_options)
{
#define REFUSAL(...) LOCKSTEP_EXITS(2, "serve", "--listen", "127.0.0.1:0", __VA_ARGS__).err
    scene_write("short", "secret\n");
    ASSERT_CONTAINS(REFUSAL("--token-file", "short"), "16 to 1024");
    ASSERT_CONTAINS(REFUSAL("--token-file", "absent"), "No such file");
    ASSERT_CONTAINS(REFUSAL("--tls-cert", "short"), "go together");
    ASSERT_CONTAINS(REFUSAL("--tls-cert", "short", "--tls-key", "short"), "cannot be used");
    ASSERT_CONTAINS(REFUSAL("--control", "short"), "short");
    scene_write("token", TOKEN);
    ASSERT_CONTAINS(REFUSAL("--token-file", "token", "--channel-token-file", "token"),
                    "same token");
}

Test(serve, starts_before_the_control_store_is_made)
{
    struct serving server = serving_start(ARGV("--control", "later.db"));
    AWAIT(serving_get(server, "readyz", NULL).status == 200);
    ASSERT_FIELD(body_of(server, "status.json"), "awaits_store", "true");
    ASSERT_CONTAINS(body_of(server, "metrics"), "lockstep_up 0\n");
    cr_assert_neq(access("later.db", F_OK), 0);
    LOCKSTEP_OK("--control", "later.db", "group", "create", "late", "--target", "late.db");
    AWAIT(strstr(body_of(server, "status.json"), "\"name\":\"late\"") != NULL);
    ASSERT_CONTAINS(body_of(server, "metrics"), "lockstep_up 1\n");
    stop(server);
}

static void assert_rows_need_the_token(const char *kept)
{
    struct serving open = serving_start(NULL);
    struct serving guarded = serving_start(ARGV("--token-file", "token"));
    const char *const *bearer = ARGV("--oauth2-bearer", TOKEN);
    AWAIT(strstr(serving_get(guarded, "status.json", bearer).body, SECRET) != NULL);
    AWAIT(serving_get(open, "readyz", NULL).status == 200);
    const char *status = body_of(open, "status.json");
    ASSERT_CONTAINS(status, kept);
    cr_assert_null(strstr(status, SECRET), "%s", status);
    cr_assert_null(strstr(body_of(open, "metrics"), SECRET));
    stop(open);
    stop(guarded);
}

Test(serve, shows_no_row_values_without_a_token)
{
    scene_write("token", TOKEN);
    scene_sql("shop.db", "CREATE TABLE cards (number TEXT PRIMARY KEY)");
    LOCKSTEP_OK("group", "create", "shop", "--target", "shop.db");
    LOCKSTEP_OK("queue", "add", "cards", "--group", "shop", "--tables", "*");
    scene_write("in", "{\"lsn\":5,\"changes\":[{\"op\":\"delete\",\"table\":\"cards\","
                      "\"key\":{\"number\":\"" SECRET "\"}}]}\n");
    LOCKSTEP_OK("put", "shop", "in");
    LOCKSTEP_EXITS(1, "apply", "cards", "--once");
    assert_rows_need_the_token("queue cards stopped at LSN 5: the text is withheld");
    cr_assert_neq(LOCKSTEP("failover", "shop", "--force").code, 0);
    assert_rows_need_the_token("\"reason\":\"missing\"");
}
