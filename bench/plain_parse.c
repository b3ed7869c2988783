/* plain_parse FILE: parses JSON Lines and does nothing with them. */
#include "bench/tool.h"

#include <stdio.h>
#include <yajl/yajl_parse.h>

int main(int argc, char **argv)
{
    static unsigned char chunk[256 * 1024];
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (file == NULL) {
        tool_fail("usage: plain_parse FILE, which must be readable");
    }
    yajl_handle parser = yajl_alloc(NULL, NULL, NULL);
    yajl_config(parser, yajl_allow_multiple_values, 1);
    yajl_status status = yajl_status_ok;
    while (status == yajl_status_ok && !feof(file) && !ferror(file)) {
        status = yajl_parse(parser, chunk, fread(chunk, 1, sizeof chunk, file));
    }
    if (status != yajl_status_ok || ferror(file) || yajl_complete_parse(parser) != yajl_status_ok) {
        tool_fail("%s cannot be read as JSON Lines", argv[1]);
    }
    yajl_free(parser);
    return fclose(file) != 0;
}
