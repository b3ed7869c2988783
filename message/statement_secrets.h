/* Keeps the secrets in a statement out of what is shown. A queue has the whole statement, since the
 * target needs it. */
#ifndef MESSAGE_STATEMENT_SECRETS_H
#define MESSAGE_STATEMENT_SECRETS_H

#include <stddef.h>

/* Stands for the rest of a statement that is not shown whole. */
#define STATEMENT_ELLIPSIS "..."

/* How many bytes may be shown: those before the OPTIONS list of a user mapping, a server or another
 * foreign object, before a password's value, and before the user in a URL. */
size_t statement_shown_size(const char *statement);

/* Overwrites, in a server's message about the statement, the strings of the part that is hidden. */
void statement_mask_secrets(const char *statement, char *message);

#endif
