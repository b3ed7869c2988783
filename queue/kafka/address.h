/* kafka://HOST:PORT,.../TOPIC?KEY=VALUE&..., taken apart. */
#ifndef QUEUE_KAFKA_ADDRESS_H
#define QUEUE_KAFKA_ADDRESS_H

#include "base/arena.h"
#include "db/url.h"

extern const struct url_scheme kafka_scheme;

struct kafka_setting {
    const char *key;
    const char *value;
};

struct kafka_address {
    const struct url_scheme *scheme; /* Kafka's, or another whose URLs have the same parts. */
    const char *display;             /* Without the settings. */
    const char *brokers;
    const char *topic;
    struct kafka_setting *settings; /* For librdkafka; only those that cannot weaken the queue. */
    size_t setting_count;
    struct arena arena;
};

/* A bad URL is ERROR_INPUT. Free the address either way. */
bool kafka_address_parse(const struct url *url, struct kafka_address *address, struct error *err);
void kafka_address_free(struct kafka_address *address);

/* Overwrites each secret of the address that a library has put in `text`. */
void kafka_address_scrub(const struct kafka_address *address, char *text);

#endif
