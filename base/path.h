/* File names. Strings that are returned belong to the caller. */
#ifndef BASE_PATH_H
#define BASE_PATH_H

#include "base/error.h"

/* The folder that holds `path`; "." if it names none. */
char *path_parent(const char *path);

/* `path` from the root, read from `base_dir`, or from the working directory if that is NULL. Links,
 * "." and ".." are resolved in its folders, which need not exist; its last name is kept. */
char *path_absolute(const char *path, const char *base_dir, struct error *err);

/* The way from `base_dir` to `absolute`, a result of path_absolute. */
char *path_relative(const char *absolute, const char *base_dir, struct error *err);

/* Makes a folder and those above it, so that they survive a power loss. */
bool path_make_folder(const char *path, struct error *err);

/* Unless something is at `path`, makes an empty file there that only its owner can open, and its
 * folder, so that they survive a power loss. */
bool path_create_private(const char *path, struct error *err);

/* Takes away every right of the file's group and of others, if there is a file. */
bool path_make_private(const char *path, struct error *err);

/* Makes the name of a new file or folder survive a power loss. */
bool path_sync_parent(const char *path, struct error *err);

/* Whether this process could write a database at `path`: the file if it exists, and the folder that
 * its journal goes in, or else the nearest one that exists. */
bool path_check_writable(const char *path, struct error *err);

#endif
