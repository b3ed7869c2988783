/* Results for people. Names and errors quote users' data, which must not act on the terminal. */
#ifndef CLI_PRINT_H
#define CLI_PRINT_H

#include "base/mem.h"

/* One line on standard output, with its control characters escaped. It adds the newline. */
#define print_line(...) print_and_free(mem_format(__VA_ARGS__))

void print_and_free(char *text);

#endif
