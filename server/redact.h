/* Takes row values out of the overview, for a server that asks nobody for a token. No I/O. */
#ifndef SERVER_REDACT_H
#define SERVER_REDACT_H

#include <jansson.h>

/* Edits the array of overview_read in place. What stopped, where and when is kept; the words of
 * an error that can quote a row are not, wherever they are repeated. */
void redact_groups(json_t *groups);

#endif
