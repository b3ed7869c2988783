/* The http:// and https:// targets: a receiver that is posted each batch before its progress
 * commits. */
#include "base/crash.h"
#include "base/path.h"
#include "targets/webhook/address.h"
#include "targets/webhook/sender.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

static const struct url_scheme webhook_scheme = {
    .name = "https",
    .alias = "http",
    .form = "https://HOST/PATH",
    .use = "the --target of a group",
};

static bool deliver(struct target *target, const struct receiver_batch *batch,
                    struct delivery_failure *failure, struct error *err)
{
    /* A crash here leaves it to be posted again. */
    return sender_post(receiver_context(target), batch, failure, err) &&
           CRASH_POINT("webhook.answered");
}

static void free_sender(void *sender)
{
    sender_free(sender);
}

static struct target *open_webhook(const struct url *url, const struct target_options *options,
                                   struct error *err)
{
    static const struct receiver_ops ops = {.deliver = deliver, .free_context = free_sender};
    struct sender *sender = sender_new(url, options, err);
    if (sender == NULL) {
        return NULL;
    }
    char *folder = sender_folder(sender, options->group);
    /* Rows pass through it, as through a queue. */
    if (!options->read_only && !(path_make_folder(folder, err) && path_make_private(folder, err))) {
        sender_free(sender);
        free(folder);
        return NULL;
    }
    struct target *target = receiver_target_open(&ops, sender, folder, options, err);
    free(folder);
    return target;
}

static void cancel(struct target *target)
{
    sender_cancel(receiver_context(target));
}

static bool check_location(const struct url *url, struct error *err)
{
    struct webhook_address address;
    bool ok = webhook_address_parse(url, &address, err);
    webhook_address_free(&address);
    return ok;
}

static void check(struct target *target, const struct target_demands *demands,
                  struct checklist *list)
{
    (void)demands;
    struct error err;
    checklist_note(list, "progress can be written", receiver_check_writable(target, &err), &err);
    sender_check(receiver_context(target), list);
}

/* The receiver's keys are unknown, so each table's changes keep their order. That also lets it tell
 * a repeat by the last LSN that it has of the table. */
static bool order_by_table(struct target *target, const struct table *table,
                           struct ordering *ordering, struct error *err)
{
    (void)target;
    (void)err;
    *ordering =
        (struct ordering){.identity = (int64_t)XXH3_64bits(table->name, strlen(table->name))};
    return true;
}

const struct target_ops webhook_target_ops = {
    RECEIVER_TARGET_OPS,
    .scheme = &webhook_scheme,
    .traits = {.name = "webhook", .parallel = true, .is_receiver = true},
    .open = open_webhook,
    .cancel = cancel,
    .check_location = check_location,
    .check = check,
    .ordering = order_by_table,
};
