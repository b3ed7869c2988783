#include "tests/support/serving.h"

#include "tests/support/report.h"
#include "tests/support/scene.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_WORDS = 24
};

static struct process *start_with(const char *const *command, const char *const *options)
{
    const char *argv[MAX_WORDS + 1] = {0};
    size_t count = 0;
    for (; *command != NULL; command++) {
        argv[count++] = *command;
    }
    for (; options != NULL && *options != NULL; options++) {
        cr_assert_lt(count, MAX_WORDS);
        argv[count++] = *options;
    }
    return process_start(argv);
}

static struct serving try_start(const char *const *options)
{
    struct process *process =
        start_with(ARGV(process_lockstep_path(), "serve", "--listen", "127.0.0.1:0"), options);
    AWAIT(strchr(process_out(process), '\n') != NULL || !process_running(process));
    const char *line = process_out(process);
    const char *url = scene_format("%.*s", (int)strcspn(line, "\n"), line);
    return (struct serving){process, strstr(url, "://127.0.0.1:") != NULL ? url : NULL};
}

static struct serving assert_started(struct serving serving)
{
    cr_assert_not_null(serving.url, "%s", process_err(serving.process));
    return serving;
}

struct serving serving_start(const char *const *options)
{
    return assert_started(try_start(options));
}

struct serving serving_try_channels(void)
{
    setenv("no_proxy", "*", 1);
    scene_write("token", SERVING_TOKEN "\n");
    return try_start(ARGV("--channel-token-file", "token"));
}

struct serving serving_start_channels(void)
{
    return assert_started(serving_try_channels());
}

const char *serving_channel(const char *queue, const char *member)
{
    return report_field(LOCKSTEP_OK("queue", "show", queue, "--json").out,
                        scene_format("channel.%s", member));
}

struct answer serving_get(struct serving serving, const char *path, const char *const *options)
{
    const char *url = scene_format("%s%s", serving.url, path);
    const char *text = process_wait(start_with(ARGV("curl", "--disable", "--silent", "--include",
                                                    "--noproxy", "*", url),
                                               options))
                           .out;
    const char *end = strstr(text, "\r\n\r\n");
    if (end == NULL) {
        return (struct answer){0, "", ""};
    }
    return (struct answer){
        .status = (int)strtol(text + strlen("HTTP/1.1"), NULL, 10),
        .headers = scene_format("%.*s", (int)(end - text), text),
        .body = end + 4,
    };
}
