/* The configuration that a Debezium connector needs, since some of its defaults lose data with no
 * trace in the stream. No I/O. */
#ifndef OPS_CHECK_CONNECTOR_H
#define OPS_CHECK_CONNECTOR_H

#include "db/checklist.h"

#include <jansson.h>

/* A new object of settings for the connector `kind`, "postgres" or "mysql". What only the user
 * knows is in capitals. */
json_t *connector_safe_settings(const char *kind, struct error *err);

/* Adds a finding for each rule that `settings` break, and never shows a value of theirs. False if
 * they are not those of a connector that we read. */
bool connector_judge(const json_t *settings, struct checklist *list, struct error *err);

/* For a group that reads a connector whose settings we have not been given. */
void connector_advise(struct checklist *list);

#endif
