#include "base/log.h"

#include "base/buf.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/timestamp.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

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

__attribute__((format(printf, 2, 0))) static void log_line(const char *label, const char *format,
                                                           va_list args)
{
    char text[2048];
    vsnprintf(text, sizeof text, format, args);
    struct buf out = {0};
    add_timed_line(&out, label, text);
    emit(&out);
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
    struct buf out = {0};
    add_timed_line(&out, "error", err->message);
    if (err->hint[0] != '\0') {
        add_timed_line(&out, "hint", err->hint);
    }
    emit(&out);
}

void log_fatal(const struct error *err)
{
    struct buf out = {0};
    add_line(&out, "lockstep", err->message);
    if (err->hint[0] != '\0') {
        add_line(&out, "hint", err->hint);
    }
    emit(&out);
}
