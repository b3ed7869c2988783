#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Formats aside first, as the arguments may point into `field`. The spare bytes show whether the
 * cut would fall inside a character. */
__attribute__((format(printf, 4, 0))) static void
fill(char *field, size_t capacity, const char *cause, const char *format, va_list args)
{
    char text[sizeof((struct error){0}.message) + 4];
    vsnprintf(text, sizeof text, format, args);
    size_t size = strlen(text);
    if (cause != NULL) {
        snprintf(text + size, sizeof text - size, ": %s", cause);
        size = strlen(text);
    }
    if (size >= capacity) {
        size = capacity - 1;
        while (size > 0 && ((unsigned char)text[size] & 0xC0) == 0x80) {
            size--;
        }
    }
    memcpy(field, text, size);
    field[size] = '\0';
}

void error_record(struct error *err, enum error_kind kind, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fill(err->message, sizeof err->message, NULL, format, args);
    va_end(args);
    err->kind = kind;
    err->hint[0] = '\0';
}

void error_record_errno(struct error *err, const char *format, ...)
{
    int number = errno;
    char cause[128];
    va_list args;
    va_start(args, format);
    fill(err->message, sizeof err->message, strerror_r(number, cause, sizeof cause), format, args);
    va_end(args);
    bool no_space = number == ENOSPC || number == EDQUOT || number == EFBIG;
    err->kind = no_space ? ERROR_UNAVAILABLE : ERROR_FAILED;
    err->hint[0] = '\0';
}

void error_record_context(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fill(err->message, sizeof err->message, err->message, format, args);
    va_end(args);
}

void error_record_hint(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fill(err->hint, sizeof err->hint, NULL, format, args);
    va_end(args);
}

bool error_is_transient(const struct error *err)
{
    return err->kind == ERROR_UNAVAILABLE || err->kind == ERROR_HELD;
}

int error_exit_code(const struct error *err)
{
    static const int codes[] = {
        [ERROR_NONE] = 0,         [ERROR_FAILED] = 1, [ERROR_UNAVAILABLE] = 1, [ERROR_INPUT] = 2,
        [ERROR_INCONSISTENT] = 3, [ERROR_HELD] = 4,   [ERROR_FENCED] = 4,      [ERROR_TIMEOUT] = 5,
    };
    return codes[err->kind];
}
