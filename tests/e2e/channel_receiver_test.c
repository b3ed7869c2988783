/* What `serve` takes from curl, and what it refuses from anyone. */
#include "base/mem.h"
#include "tests/support/bank.h"
#include "tests/support/cable.h"
#include "tests/support/port.h"
#include "tests/support/report.h"
#include "tests/support/scene.h"
#include "tests/support/serving.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <zstd.h>

#define BEARER ("Authorization: Bearer " SERVING_TOKEN)
#define ZSTD "Content-Encoding: zstd"
#define POST(path, ...) serving_get(serving, path, ARGV("-H", "Expect:", __VA_ARGS__))

static const struct bank_stream *stream;
static struct serving serving;

static void arrange(void)
{
    stream = bank_enter(6, 30, NULL);
    scene_write("ten.jsonl", bank_lines(stream, 1, 10));
    serving = serving_start_channels();
}

TestSuite(channel_receiver, .init = arrange, .fini = scene_leave);

/* `text`, and then blanks up to `size`. */
static void write_padded(const char *path, const char *text, size_t size, bool compresses)
{
    char *plain = mem_alloc(size + 1);
    char *packed = mem_alloc(MEBIBYTE);
    snprintf(plain, size + 1, "%-*s", (int)size, text);
    size_t written = compresses ? ZSTD_compress(packed, MEBIBYTE, plain, size, 1) : size;
    FILE *file = fopen(path, "we");
    cr_assert(file != NULL && fwrite(compresses ? packed : plain, 1, written, file) == written);
    fclose(file);
    free(packed);
    free(plain);
}

static void assert_nothing_changed(void)
{
    cr_assert_eq(scene_query_int("lockstep.db", "SELECT count(*) FROM channels"), 0);
    for (size_t i = 0; i < BANK_QUEUE_COUNT; i++) {
        ASSERT_TEXT(
            scene_query(scene_format("lockstep.db.queues/%s.db", bank_queues[i]),
                        "SELECT writer_epoch, (SELECT count(*) FROM frames) FROM queue_state"),
            "0|0");
    }
}

Test(channel_receiver, json_lines_can_be_posted_with_curl)
{
    struct answer answer = POST("put/bank", "-H", BEARER, "--data-binary", "@ten.jsonl");
    cr_assert_eq(answer.status, 200, "%s", answer.body);
    ASSERT_TEXT(answer.body, "{\"ok\":true,\"enqueued\":10,\"skipped\":0,\"lsn\":\"100\"}\n");

    const char *twenty = bank_lines(stream, 1, 20);
    write_padded("twenty.zst", twenty, strlen(twenty), true);
    answer =
        POST("put/bank?format=lockstep", "-H", BEARER, "-H", ZSTD, "--data-binary", "@twenty.zst");
    ASSERT_CONTAINS(answer.body, "\"enqueued\":10,\"skipped\":10");

    scene_write("back.jsonl",
                scene_format("%s%s", bank_lines(stream, 21, 25), bank_lines(stream, 24, 30)));
    answer = POST("put/bank", "-H", BEARER, "--data-binary", "@back.jsonl");
    cr_assert_eq(answer.status, 400);
    ASSERT_FIELD(answer.body, "lsn", "250");
    ASSERT_CONTAINS(report_field(answer.body, "error.message"), "line 6: LSN 240 goes back");
    cr_assert_eq(
        POST("put/bank?replayed=true", "-H", BEARER, "--data-binary", "@back.jsonl").status, 200);
    cr_assert_eq(POST("put/nobody", "-H", BEARER, "--data-binary", "@ten.jsonl").status, 400);

    bank_apply_all();
    bank_assert_at(stream, bank_lsn(30));
    ASSERT_TEXT(serving_channel("history", "messages"), "4");
    cr_assert_eq(process_kill(serving.process, SIGTERM).code, 0);
}

static void refuse_wrong_tokens(void)
{
    cr_assert_eq(POST("put/bank", "--data-binary", "@ten.jsonl").status, 401);
    cr_assert_eq(
        POST("put/bank", "-H", scene_format("%sx", BEARER), "--data-binary", "@ten.jsonl").status,
        401);
    cr_assert_eq(POST("put/bank", "-u", ("a:" SERVING_TOKEN), "--data-binary", "@ten.jsonl").status,
                 401);
    scene_write("other", "another-token-of-some-length");
    struct outcome put =
        LOCKSTEP_EXITS(2, "put", "bank", "ten.jsonl", "--to", serving.url, "--token-file", "other");
    ASSERT_CONTAINS(put.err, "refused the token");
    cr_assert_null(strstr(put.err, "another-token"));

    struct serving open = serving_start(NULL);
    LOCKSTEP_EXITS(2, "put", "bank", "ten.jsonl", SERVING_TO(open.url));
    struct serving reading = serving_start(ARGV("--token-file", "token"));
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "put", "bank", "ten.jsonl", SERVING_TO(reading.url)).err,
                    "refused the token");
    cr_assert_eq(
        serving_get(reading, "put/bank", ARGV("-H", BEARER, "--data-binary", "@ten.jsonl")).status,
        403);
    struct serving split =
        serving_start(ARGV("--token-file", "token", "--channel-token-file", "other"));
    LOCKSTEP_EXITS(2, "put", "bank", "ten.jsonl", SERVING_TO(split.url));
    const char *const *other = ARGV("-H", "Authorization: Bearer another-token-of-some-length");
    cr_assert_eq(serving_get(split, "metrics", other).status, 401);
    ASSERT_CONTAINS(LOCKSTEP("put", "nobody", "--to", split.url, "--token-file", "other").err,
                    "nobody");
}

static void refuse_bad_bodies(void)
{
    write_padded("large", bank_lines(stream, 1, 10), 16 * MEBIBYTE + 1, false);
    write_padded("large.zst", bank_lines(stream, 1, 10), 16 * MEBIBYTE + 1, true);
    cr_assert_eq(
        serving_get(serving, "put/bank", ARGV("-H", BEARER, "--data-binary", "@large")).status,
        413);
    cr_assert_eq(POST("put/bank", "-H", BEARER, "-H", "Transfer-Encoding: chunked", "--data-binary",
                      "@large")
                     .status,
                 413);
    cr_assert_eq(POST("put/bank", "-H", BEARER, "-H", ZSTD, "--data-binary", "@large.zst").status,
                 413);
    cr_assert_eq(POST("put/bank", "-H", BEARER, "-H", ZSTD, "--data-binary", "@ten.jsonl").status,
                 400);
    cr_assert_eq(POST("put/bank", "-H", BEARER, "-H", "Content-Encoding: br", "-d", "x").status,
                 415);
    static const char *const calls[] = {"read", "take", "claim", "info", "append",
                                        "lsn",  "note", "ask",   "other"};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        const char *path = scene_format("channel/1/%s", calls[i]);
        cr_assert_eq(POST(path, "-H", BEARER, "--data-binary", "{}\n").status, 400, "%s", path);
    }
}

static bool is_hung_up_on_after_a_byte(int fd)
{
    return send(fd, " ", 1, MSG_NOSIGNAL) != 1 ||
           poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;
}

Test(channel_receiver, a_wrong_token_a_bad_body_and_a_slow_client_change_nothing)
{
    const char *start = scene_format(
        "POST /put/bank HTTP/1.1\r\nHost: localhost\r\n%s\r\nContent-Length: 1000000\r\n\r\n%s",
        BEARER, bank_lines(stream, 1, 10));
    int slow = cable_connect(serving.url);
    cr_assert_eq(write(slow, start, strlen(start)), (ssize_t)strlen(start));
    refuse_wrong_tokens();
    refuse_bad_bodies();
    AWAIT(is_hung_up_on_after_a_byte(slow));
    close(slow);
    assert_nothing_changed();
    cr_assert_eq(process_kill(serving.process, SIGTERM).code, 0);
}

Test(channel_receiver, options_that_do_not_go_together_are_refused)
{
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "put", "bank", "--to", serving.url).err,
                    "needs --token-file");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "put", "bank", "--token-file", "token").err,
                    "only with --to");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "capture", "bank", SERVING_TO(serving.url)).err,
                    "needs --source");
    ASSERT_CONTAINS(
        LOCKSTEP_EXITS(2, "capture", "bank", SERVING_TO(serving.url), "--source", "a.db").err,
        "has no source");
    const char *with_password =
        scene_format("http://me:hunter2@%s", serving.url + strlen("http://"));
    cr_assert_null(
        strstr(LOCKSTEP_EXITS(2, "put", "bank", SERVING_TO(with_password)).err, "hunter2"));
    assert_nothing_changed();
}

Test(channel_receiver, https_needs_a_certificate_that_is_trusted)
{
    port_make_certificate();
    struct serving secure = serving_start(ARGV("--channel-token-file", "token", "--tls-cert",
                                               "certificate.pem", "--tls-key", "key.pem"));
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "put", "bank", "ten.jsonl", SERVING_TO(secure.url)).err,
                    "--ca-file");
    assert_nothing_changed();
    LOCKSTEP_OK("put", "bank", "ten.jsonl", SERVING_TO(secure.url), "--ca-file", "certificate.pem");
    ASSERT_TEXT(serving_channel("accounts", "transport"), "https");
}
