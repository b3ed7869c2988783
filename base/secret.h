/* Secrets that are given as files. The path stays out of errors: it may be the secret, mistaken. */
#ifndef BASE_SECRET_H
#define BASE_SECRET_H

#include "base/error.h"

/* The text of the file that `option` names, for the caller to free even after a failure. Leaves
 * *text alone if `path` is NULL. */
bool secret_read(const char *option, const char *path, char **text, struct error *err);

/* The same, with secret_check_token. */
bool secret_read_token(const char *option, const char *path, char **token, struct error *err);

/* Trims a token file's text in place, and refuses one that is short or cannot go in a header. */
bool secret_check_token(char *text, struct error *err);

#endif
