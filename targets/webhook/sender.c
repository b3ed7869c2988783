#include "targets/webhook/sender.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/secret.h"
#include "targets/webhook/address.h"
#include "targets/webhook/answer.h"
#include "targets/webhook/failure.h"
#include "targets/webhook/signature.h"

#include <inttypes.h>
#include <stdlib.h>

#define CONNECT_TIMEOUT_MS 10000

struct sender {
    struct webhook_address address;
    struct http_peer peer;
    struct exchange *exchange;
};

/* Read for each request, so that either can be replaced while an applier runs. */
struct secrets {
    char *secret;
    char *token;
};

struct sender *sender_new(const struct url *url, const struct target_options *options,
                          struct error *err)
{
    struct sender *sender = mem_zeroed(1, sizeof *sender);
    struct webhook_address *address = &sender->address;
    sender->exchange = webhook_address_parse(url, address, err) ? exchange_new(err) : NULL;
    if (sender->exchange == NULL) {
        sender_free(sender);
        return NULL;
    }
    sender->peer = (struct http_peer){address->url, address->ca_file,
                                      options->connect_timeout_ms > 0 ? options->connect_timeout_ms
                                                                      : CONNECT_TIMEOUT_MS};
    return sender;
}

void sender_free(struct sender *sender)
{
    if (sender != NULL) {
        exchange_free(sender->exchange);
        webhook_address_free(&sender->address);
        free(sender);
    }
}

char *sender_folder(const struct sender *sender, const char *group)
{
    return mem_format("%s/%s", sender->address.state_dir, group);
}

void sender_cancel(struct sender *sender)
{
    exchange_cancel(sender->exchange);
}

static bool read_secrets(const struct sender *sender, struct secrets *secrets, struct error *err)
{
    return secret_read_token("secret_file", sender->address.secret_file, &secrets->secret, err) &&
           secret_read_token("token_file", sender->address.token_file, &secrets->token, err);
}

static void free_secrets(struct secrets *secrets)
{
    free(secrets->secret);
    free(secrets->token);
}

/* One a line. */
static bool write_headers(const struct secrets *secrets, const struct receiver_batch *batch,
                          struct buf *out, struct error *err)
{
    int64_t now = clock_wall_us() / US_PER_SECOND;
    /* Asking whether a body is welcome would cost each batch a second round trip. */
    buf_add_format(out,
                   "Content-Type: application/x-ndjson\nExpect:\nLockstep-Stream: %s\n"
                   "Lockstep-Timestamp: %" PRId64,
                   batch->stream, now);
    if (secrets->token != NULL) {
        buf_add_format(out, "\nAuthorization: Bearer %s", secrets->token);
    }
    if (secrets->secret == NULL) {
        return true;
    }
    char *prefix = mem_format("%" PRId64 ":%s:", now, batch->stream);
    buf_add_text(out, "\nLockstep-Signature: sha256=");
    bool ok = signature_add(out, secrets->secret, prefix, batch->fd, batch->size, err);
    free(prefix);
    return ok;
}

static bool fail_answered(const struct sender *sender, const struct secrets *secrets,
                          const struct receiver_batch *batch, const struct exchange_result *result,
                          struct error *err)
{
    const char *const hidden[] = {secrets->secret, secrets->token};
    char *text = answer_excerpt(&result->body, sender->address.url, hidden, COUNT_OF(hidden));
    failure_answered(result, text, batch->first_lsn != batch->last_lsn, err);
    free(text);
    return false;
}

bool sender_post(struct sender *sender, const struct receiver_batch *batch,
                 struct delivery_failure *failure, struct error *err)
{
    struct secrets secrets = {0};
    struct buf headers = {0};
    struct exchange_result result = {0};
    bool ok = read_secrets(sender, &secrets, err) && write_headers(&secrets, batch, &headers, err);
    if (ok) {
        const struct exchange_request request = {sender->peer, buf_text(&headers), batch->fd,
                                                 batch->size, sender->address.timeout_ms};
        result = exchange_post(sender->exchange, &request);
        ok = result.status / 100 == 2 ||
             (result.status == 0 ? failure_unanswered(result.code, result.was_sent, err)
                                 : fail_answered(sender, &secrets, batch, &result, err));
    }
    if (!ok) {
        *failure = failure_of(&result, err);
    }
    buf_free(&result.body);
    buf_free(&headers);
    free_secrets(&secrets);
    return ok || error_wrap(err, "webhook %s", sender->address.display);
}

void sender_check(struct sender *sender, struct checklist *list)
{
    struct error err;
    struct secrets secrets = {0};
    if (sender->address.secret_file != NULL || sender->address.token_file != NULL) {
        checklist_note(list, "secrets", read_secrets(sender, &secrets, &err), &err);
    }
    free_secrets(&secrets);
    CURLcode code = exchange_probe(&sender->peer);
    checklist_note(list, "receiver is listening",
                   code == CURLE_OK || failure_unanswered(code, false, &err), &err);
}
