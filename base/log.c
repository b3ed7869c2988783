#include "base/log.h"

#include "base/buf.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/timestamp.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool as_json;
static char command_json[64] = "null";

void log_configure(bool json, const char *command)
{
    as_json = json;
    if (command != NULL) {
        snprintf(command_json, sizeof command_json, "\"%s\"", command);
    }
}

bool log_is_interactive(void)
{
    return !as_json && isatty(STDERR_FILENO) == 1;
}

#define JSON_HEAD "{\"time\":\"%s\",\"level\":\"%s\",\"pid\":%d,\"command\":%s,\"message\":"

static void add_object(struct buf *out, const char *level, const char *message, const char *hint)
{
    buf_add_format(out, JSON_HEAD, timestamp_iso(clock_wall_us()).text, level, (int)getpid(),
                   command_json);
    text_add_json(out, message);
    buf_add_text(out, ",\"hint\":");
    if (hint[0] != '\0') {
        text_add_json(out, hint);
    } else {
        buf_add_text(out, "null");
    }
    buf_add_text(out, "}\n");
}

static void add_line(struct buf *out, const char *label, const char *text)
{
    buf_add_format(out, "%s: ", label);
    text_add_printable(out, text);
    buf_add_char(out, '\n');
}

static void add_timed_line(struct buf *out, const char *label, const char *text)
{
    buf_add_format(out, "%s ", timestamp_iso(clock_wall_us()).text);
    add_line(out, label, text);
}

/* Writes and frees `out`. A log that cannot be written is no reason to stop replicating. */
static void emit(struct buf *out)
{
    while (out->size > 0) {
        ssize_t written = write(STDERR_FILENO, out->data, out->size);
        if (written >= 0) {
            buf_consume(out, (size_t)written);
        } else if (errno != EINTR) {
            break;
        }
    }
    buf_free(out);
}

static void log_entry(const char *level, const char *message, const char *hint)
{
    struct buf out = {0};
    if (as_json) {
        add_object(&out, level, message, hint);
    } else {
        add_timed_line(&out, level, message);
        if (hint[0] != '\0') {
            add_timed_line(&out, "hint", hint);
        }
    }
    emit(&out);
}

__attribute__((format(printf, 2, 0))) static void log_line(const char *label, const char *format,
                                                           va_list args)
{
    char text[2048];
    vsnprintf(text, sizeof text, format, args);
    log_entry(label, text, "");
}

void log_info(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    log_line("info", format, args);
    va_end(args);
}

void log_warning(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    log_line("warning", format, args);
    va_end(args);
}

void log_error(const struct error *err)
{
    log_entry("error", err->message, err->hint);
}

void log_fatal(const struct error *err)
{
    if (as_json) {
        log_entry("fatal", err->message, err->hint);
        return;
    }
    struct buf out = {0};
    add_line(&out, "lockstep", err->message);
    if (err->hint[0] != '\0') {
        add_line(&out, "hint", err->hint);
    }
    emit(&out);
}

void log_last_words(const char *message, const char *hint)
{
    char text[512];
    if (as_json) {
        const char *quote = hint != NULL ? "\"" : "";
        snprintf(text, sizeof text, JSON_HEAD "\"%s\",\"hint\":%s%s%s}\n",
                 timestamp_iso(clock_wall_us()).text, "fatal", (int)getpid(), command_json, message,
                 quote, hint != NULL ? hint : "null", quote);
    } else {
        snprintf(text, sizeof text, "%slockstep: %s%s%s\n", log_is_interactive() ? "\n" : "",
                 message, hint != NULL ? "\nhint: " : "", hint != NULL ? hint : "");
    }
    ssize_t written = write(STDERR_FILENO, text, strlen(text));
    (void)written;
}
