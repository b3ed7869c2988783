#include "ops/check/connector_file.h"

#include "base/mem.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\f"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

const char *connector_setting(const json_t *settings, const char *name)
{
    const char *value = json_string_value(json_object_get(settings, name));
    return value != NULL && value[0] != '\0' ? value : NULL;
}

/* Connect trims values. Debezium Server puts its own prefixes before the names. */
static void put(json_t *settings, const char *name, const char *value)
{
    static const char *const renames[][2] = {
        {"debezium.source.", ""},
        {"debezium.format.value", "value.converter"},
        {"debezium.format.key", "key.converter"},
        {"debezium.format", "converter"},
        {"debezium.transforms", "transforms"},
        {"", ""},
    };
    size_t i = 0;
    while (!text_starts_with(name, renames[i][0])) {
        i++;
    }
    value += strspn(value, BLANKS);
    size_t size = strlen(value);
    while (size > 0 && isspace((unsigned char)value[size - 1])) {
        size--;
    }
    char *renamed = mem_format("%s%s", renames[i][1], name + strlen(renames[i][0]));
    json_object_set_new_nocheck(settings, renamed, json_stringn_nocheck(value, size));
    free(renamed);
}

static const char *pass_line_end(const char *at)
{
    at += *at == '\r';
    return at + (*at == '\n');
}

/* No setting that is judged has a character beyond ASCII. */
static const char *add_escape(const char *at, struct buf *out)
{
    static const char letters[] = "tnrf";
    if (*at == 'u' && strspn(at + 1, "0123456789abcdefABCDEF") >= 4) {
        long code = strtol((char[]){at[1], at[2], at[3], at[4], '\0'}, NULL, 16);
        buf_add_char(out, (char)(code > 0 && code < 0x80 ? code : '?'));
        return at + 5;
    }
    const char *letter = strchr(letters, *at);
    buf_add(out, letter != NULL ? &"\t\n\r\f"[letter - letters] : at, 1);
    return at + 1;
}

/* Up to one of `ends` that is not escaped. A backslash at a line's end continues the line. */
static const char *read_word(const char *at, const char *ends, struct buf *out)
{
    out->size = 0;
    while (strchr(ends, *at) == NULL) {
        if (*at != '\\') {
            buf_add_char(out, *at++);
        } else if (strchr("\r\n", *++at) != NULL) {
            at = pass_line_end(at);
            at += strspn(at, BLANKS);
        } else {
            at = add_escape(at, out);
        }
    }
    return at;
}

static void read_properties(const char *at, json_t *settings)
{
    struct buf name = {0};
    struct buf value = {0};
    while (*(at += strspn(at, BLANKS "\r\n")) != '\0') {
        if (*at == '#' || *at == '!') {
            at += strcspn(at, "\r\n");
            continue;
        }
        at = read_word(at, BLANKS "=:\r\n", &name);
        at += strspn(at, BLANKS);
        at = read_word(at + (*at == '=' || *at == ':'), "\r\n", &value);
        put(settings, buf_text(&name), buf_text(&value));
    }
    buf_free(&name);
    buf_free(&value);
}

/* The settings are the whole object, or its "config", or with ?expand=info a connector's. */
static json_t *find_config(json_t *root)
{
    json_t *only =
        json_object_size(root) == 1 ? json_object_iter_value(json_object_iter(root)) : NULL;
    json_t *info = json_object_get(only, "info");
    json_t *config = json_object_get(info != NULL ? info : root, "config");
    return json_is_object(config) ? config : root;
}

static bool read_json(const char *text, json_t *settings, struct error *err)
{
    json_error_t problem;
    json_t *root = json_loads(text, 0, &problem);
    if (root == NULL) {
        return error_set(err, ERROR_INPUT, "its JSON is malformed at line %d, column %d",
                         problem.line, problem.column);
    }
    json_t *config = find_config(root);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(config, name, value)
    {
        char *spelled = json_is_string(value) ? mem_strdup(json_string_value(value))
                                              : json_dumps(value, JSON_ENCODE_ANY);
        put(settings, name, spelled != NULL && !json_is_null(value) ? spelled : "");
        free(spelled);
    }
    json_decref(root);
    return true;
}

static bool read_text(const char *text, json_t *settings, struct error *err)
{
    text += text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    if (text[strspn(text, BLANKS "\r\n")] == '{') {
        return read_json(text, settings, err);
    }
    read_properties(text, settings);
    return true;
}

json_t *connector_file_parse(const char *text, size_t size, struct error *err)
{
    if (size > CONNECTOR_FILE_MAX_SIZE || memchr(text, '\0', size) != NULL) {
        error_record(err, ERROR_INPUT, "it is not UTF-8 text of at most 1 MiB");
        return NULL;
    }
    struct buf copy = {0};
    buf_add(&copy, text, size);
    json_t *settings = json_object();
    if (!read_text(buf_text(&copy), settings, err)) {
        json_decref(settings);
        settings = NULL;
    }
    buf_free(&copy);
    return settings;
}
