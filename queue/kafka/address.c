#include "queue/kafka/address.h"

#include "base/mem.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define TOPIC_MAX_LENGTH 249
#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

const struct url_scheme kafka_scheme = {
    .name = "kafka",
    .hides_query = true,
    .form = "kafka://BROKERS/TOPIC",
    .use = "the --store of a queue",
};

/* Each is a whole key or, ending in a dot, the start of some. Left out are those that run a
 * command or load code, since a URL reaches every host through the control store. */
static const char *const allowed_keys[] = {
    "security.protocol",
    "ssl.ca.",
    "ssl.certificate.",
    "ssl.cipher.suites",
    "ssl.crl.location",
    "ssl.curves.list",
    "ssl.endpoint.identification.algorithm",
    "ssl.key.",
    "ssl.keystore.",
    "ssl.sigalgs.list",
    "enable.ssl.certificate.verification",
    "sasl.mechanism",
    "sasl.mechanisms",
    "sasl.username",
    "sasl.password",
    "sasl.kerberos.principal",
    "sasl.kerberos.service.name",
    "sasl.oauthbearer.",
    "broker.address.family",
    "client.id",
    "compression.type",
    "socket.receive.buffer.bytes",
    "socket.send.buffer.bytes",
};

static bool refuse(const struct kafka_address *address, const char *cause, struct error *err)
{
    error_record(err, ERROR_INPUT, "URL \"%s\" %s", address->display, cause);
    return error_hint(err,
                      "write %s://HOST:PORT,HOST:PORT%s?KEY=VALUE&KEY=VALUE, with %%26 "
                      "for an & and %%25 for a %% in a value",
                      address->scheme->name, strrchr(address->scheme->form, '/'));
}

static bool is_allowed(const char *key)
{
    for (size_t i = 0; i < COUNT_OF(allowed_keys); i++) {
        const char *allowed = allowed_keys[i];
        if (allowed[strlen(allowed) - 1] == '.' ? text_starts_with(key, allowed)
                                                : text_equal(key, allowed)) {
            return true;
        }
    }
    return false;
}

static bool unescape(char *text)
{
    char *out = text;
    for (const char *at = text; *at != '\0'; at++) {
        if (*at != '%') {
            *out++ = *at;
            continue;
        }
        if (!isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2])) {
            return false;
        }
        *out = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
        if (*out++ == '\0') {
            return false;
        }
        at += 2;
    }
    *out = '\0';
    return true;
}

/* A setting is named by its place: what looks like a key may be the rest of a password. */
static bool parse_settings(struct kafka_address *address, char *query, struct error *err)
{
    struct arena *arena = &address->arena;
    address->settings = arena_alloc(arena, strlen(query) / 2 + 1, sizeof *address->settings);
    char *rest = NULL;
    for (char *key = strtok_r(query, "&", &rest); key != NULL; key = strtok_r(NULL, "&", &rest)) {
        size_t place = address->setting_count + 1;
        char *value = strchr(key, '=');
        if (value == NULL || !unescape(value + 1)) {
            return refuse(address, arena_format(arena, "has a malformed setting %zu", place), err);
        }
        *value++ = '\0';
        if (!is_allowed(key)) {
            error_record(err, ERROR_INPUT,
                         "setting %zu of URL \"%s\" is not a supported Kafka setting", place,
                         address->display);
            return error_hint(
                err,
                "docs/reference/queues/kafka.md lists them: security.protocol, ssl.ca.location, "
                "sasl.mechanism, sasl.username, sasl.password and others");
        }
        address->settings[address->setting_count++] = (struct kafka_setting){key, value};
    }
    return true;
}

static bool are_brokers(const char *list)
{
    if (list[strspn(list, ALPHANUMERIC ".-_:[],")] != '\0') {
        return false;
    }
    for (const char *at = list;; at++) {
        size_t size = strcspn(at, ",");
        const char *colon = memrchr(at, ':', size);
        at += size;
        int64_t port = 0;
        if (size == 0 || colon == at - size ||
            (colon != NULL && at[-1] != ']' &&
             (!text_to_int64(colon + 1, (size_t)(at - colon - 1), &port) || port < 1 ||
              port > UINT16_MAX))) {
            return false;
        }
        if (*at == '\0') {
            return true;
        }
    }
}

static bool is_topic(const char *name)
{
    size_t length = strspn(name, ALPHANUMERIC ".-_");
    return name[length] == '\0' && length <= TOPIC_MAX_LENGTH && !text_equal(name, ".") &&
           !text_equal(name, "..");
}

bool kafka_address_parse(const struct url *url, struct kafka_address *address, struct error *err)
{
    *address = (struct kafka_address){.scheme = url->scheme};
    address->display = arena_strdup(&address->arena, url->display);
    char *query =
        arena_strdup(&address->arena, url->location + strlen(url->scheme->name) + strlen("://"));
    char *topic = strsep(&query, "?");
    if (strchr(topic, '@') != NULL) {
        refuse(address, "has a user name before its brokers", err);
        return error_hint(err, "write ...?sasl.username=NAME&sasl.password=PASSWORD");
    }
    address->brokers = strsep(&topic, "/");
    address->topic = topic;
    if (!are_brokers(address->brokers)) {
        return refuse(address, "does not begin with a list of brokers", err);
    }
    if (topic == NULL || topic[0] == '\0') {
        return refuse(address, "names no topic", err);
    }
    if (!is_topic(topic)) {
        refuse(address, "names a topic that Kafka does not allow", err);
        return error_hint(err, "use up to %d letters, digits, dots, hyphens and underscores",
                          TOPIC_MAX_LENGTH);
    }
    return query == NULL || parse_settings(address, query, err);
}

void kafka_address_free(struct kafka_address *address)
{
    arena_free(&address->arena);
}

void kafka_address_scrub(const struct kafka_address *address, char *text)
{
    for (size_t i = 0; i < address->setting_count; i++) {
        const struct kafka_setting *setting = &address->settings[i];
        size_t size = strlen(setting->value);
        if (size == 0 || !url_names_secret(setting->key, strlen(setting->key))) {
            continue;
        }
        for (char *at = text; (at = strstr(at, setting->value)) != NULL; at += size) {
            memset(at, '*', size);
        }
    }
}
