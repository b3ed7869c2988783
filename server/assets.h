/* The files of server/dashboard/, embedded by cmake/embed_assets.cmake. */
#ifndef SERVER_ASSETS_H
#define SERVER_ASSETS_H

#include <stddef.h>

struct asset {
    const char *path; /* In a URL; index.html is at "/". */
    const char *type;
    const char *text;
};

extern const struct asset assets[];
extern const size_t asset_count;

#endif
