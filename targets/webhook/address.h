/* A webhook's URL, with the options after its #, which is the part that is never sent. */
#ifndef TARGETS_WEBHOOK_ADDRESS_H
#define TARGETS_WEBHOOK_ADDRESS_H

#include "base/arena.h"
#include "db/url.h"

#include <stdint.h>

struct webhook_address {
    const char *url; /* To post to. A secret. */
    const char *display;
    /* Absolute paths; NULL if not given. */
    const char *secret_file;
    const char *token_file;
    const char *ca_file;
    const char *state_dir; /* Never NULL. */
    int64_t timeout_ms;
    struct arena arena;
};

/* Reads no file. Free the address even after a failure, which is ERROR_INPUT. */
bool webhook_address_parse(const struct url *url, struct webhook_address *address,
                           struct error *err);
void webhook_address_free(struct webhook_address *address);

/* `text` with its %XX decoded, in `arena`; NULL if it would hold a control character. */
char *webhook_unescape(const char *text, struct arena *arena);

#endif
