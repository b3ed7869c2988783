#include "tests/support/browser.h"

#include "base/buf.h"
#include "base/text.h"
#include "tests/support/process.h"
#include "tests/support/report.h"

#include <fcntl.h>
#include <jansson.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    TIMEOUT_MS = 60000
};

static struct {
    struct process *process;
    int commands;
    int replies;
    int last_id;
    const char *session;
    const char *requests;
    const char *errors;
} browser;

static int open_pipe(const char *name)
{
    cr_assert_eq(mkfifo(name, 0600), 0);
    int fd = open(name, O_RDWR | O_CLOEXEC);
    cr_assert_geq(fd, 0);
    return fd;
}

/* Each message ends with a NUL. */
static const char *receive(void)
{
    struct buf message = {0};
    for (char c = ' '; c != '\0'; buf_add_char(&message, c)) {
        struct pollfd ready = {.fd = browser.replies, .events = POLLIN};
        if (poll(&ready, 1, TIMEOUT_MS) != 1 || read(browser.replies, &c, 1) != 1) {
            cr_assert_fail("chromium does not answer: %s", process_err(browser.process));
        }
    }
    const char *text = scene_format("%s", message.data);
    buf_free(&message);
    return text;
}

static void note_event(const char *message)
{
    const char *method = report_field(message, "method");
    if (text_equal(method, "Network.requestWillBeSent")) {
        browser.requests =
            scene_format("%s%s\n", browser.requests, report_field(message, "params.request.url"));
    } else if (text_equal(method, "Runtime.exceptionThrown") ||
               (text_equal(method, "Log.entryAdded") &&
                text_equal(report_field(message, "params.entry.source"), "security"))) {
        browser.errors = scene_format("%s%s\n", browser.errors, message);
    }
}

static const char *call(const char *method, const char *params)
{
    const char *start = scene_format("{\"id\":%d,", ++browser.last_id);
    const char *command = scene_format("%s%s\"method\":\"%s\",\"params\":%s}", start,
                                       browser.session, method, params);
    size_t size = strlen(command) + 1;
    cr_assert_eq(write(browser.commands, command, size), (ssize_t)size);
    const char *message = receive();
    for (; !text_starts_with(message, start); message = receive()) {
        note_event(message);
    }
    cr_assert(text_starts_with(message + strlen(start), "\"result\""), "%s: %s", command, message);
    return message;
}

void browser_command(const char *method, const char *params)
{
    call(method, params);
}

void browser_open(const char *url)
{
    browser.commands = open_pipe("browser.in");
    browser.replies = open_pipe("browser.out");
    browser.session = browser.requests = browser.errors = "";
    /* As root it refuses to start with its sandbox. Otherwise the NULL ends the list. */
    const char *sandbox = geteuid() == 0 ? "--no-sandbox" : NULL;
    browser.process = process_start(
        ARGV("sh", "-c", "TMPDIR=$PWD exec chromium \"$@\" 3<browser.in 4>browser.out", "sh",
             "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server",
             "--disable-background-networking", "--disable-component-update", "--disable-sync",
             "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--remote-debugging-pipe",
             scene_format("--user-data-dir=%s", scene_path("browser")), sandbox));
    const char *page = call("Target.createTarget", "{\"url\":\"about:blank\"}");
    const char *attached =
        call("Target.attachToTarget", scene_format("{\"targetId\":\"%s\",\"flatten\":true}",
                                                   report_field(page, "result.targetId")));
    browser.session =
        scene_format("\"sessionId\":\"%s\",", report_field(attached, "result.sessionId"));
    call("Network.enable", "{}");
    call("Runtime.enable", "{}");
    call("Log.enable", "{}");
    call("Page.navigate", scene_format("{\"url\":\"%s\"}", url));
}

const char *browser_eval(const char *expression)
{
    json_t *params = json_pack("{ss}", "expression", scene_format("String(%s)", expression));
    char *text = json_dumps(params, 0);
    const char *reply = call("Runtime.evaluate", text);
    free(text);
    json_decref(params);
    cr_assert(text_equal(report_field(reply, "result.result.type"), "string"), "%s", reply);
    return report_field(reply, "result.result.value");
}

const char *browser_text(const char *selector)
{
    return browser_eval(scene_format(
        "[...document.querySelectorAll('%s')].map((e) => e.textContent).join('|')", selector));
}

bool browser_shows(const char *selector, const char *part)
{
    return strstr(browser_text(selector), part) != NULL;
}

const char *browser_requests(void)
{
    return browser.requests;
}

const char *browser_errors(void)
{
    return browser.errors;
}
