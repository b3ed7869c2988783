/* The plain data of capture/site_client.h as JSON, both ways. No I/O.
 *
 * A codec_from function gives a new reference. A codec_to function takes any JSON, and refuses with
 * ERROR_INPUT what would be unsafe to use; its result borrows strings from the JSON unless it says
 * otherwise. */
#ifndef CHANNEL_CODEC_H
#define CHANNEL_CODEC_H

#include "capture/site_client.h"

#include <jansson.h>

/* Proves a lease on a lock, and is enough to take it up again after it has lapsed. */
struct ticket {
    const char *owner; /* Random, for each process. */
    const char *label; /* Its host and process, for people. */
    int64_t serial;    /* Rises with each lock that the owner takes. */
    enum control_role role;
    const char *name;
    int64_t routing;    /* codec_routing of the group that the producer goes by; 0 for none yet. */
    int64_t generation; /* The one that it acknowledges; 0 for none yet. */
};

json_t *codec_from_ticket(const struct ticket *ticket);
bool codec_to_ticket(const json_t *json, struct ticket *ticket, struct error *err);

/* Differs between group states under which a transaction would be split differently. Never 0. */
int64_t codec_routing(const struct group_state *group);

/* Leaves out every URL, as they can hold passwords. */
json_t *codec_from_group_state(const struct group_state *group);

/* Copies. If the group has a source, the group state has `source` in its place. */
struct group_state *codec_to_group_state(const json_t *json, const char *source, struct error *err);

json_t *codec_from_source_state(const struct source_state *state);

/* Copies, in place of what `state` held. */
bool codec_to_source_state(const json_t *json, struct source_state *state, struct error *err);

json_t *codec_from_note(const struct note *note);
bool codec_to_note(const json_t *json, struct arena *arena, struct note *note, struct error *err);

#endif
