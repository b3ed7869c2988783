#include "cli/print.h"

#include "base/buf.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>

void print_and_free(char *text)
{
    struct buf line = {0};
    text_add_printable(&line, text);
    puts(buf_text(&line));
    buf_free(&line);
    free(text);
}
