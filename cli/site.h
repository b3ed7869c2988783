/* Where a producer's command finds the standby site: with --to over a channel, else in the control
 * store. */
#ifndef CLI_SITE_H
#define CLI_SITE_H

#include "capture/site_client.h"
#include "cli/command.h"

/* clang-format off */
#define SITE_OPTIONS \
    {"to", "URL", "Send over a channel to lockstep serve at this URL"}, \
    {"token-file", "FILE", "With --to: the file that has its token"}, \
    {"ca-file", "FILE", "With --to: trust these PEM certificates, not the system's"}
/* clang-format on */

/* `needs_source` makes --source go with --to. Call site_close after a success. */
bool site_open(struct invocation *call, bool needs_source, struct site_client *site,
               struct error *err);
void site_close(const struct invocation *call, struct site_client site);

#endif
