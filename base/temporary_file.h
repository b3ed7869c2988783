/* Files with no name in $TMPDIR, or else /var/tmp, which go when they are closed. */
#ifndef BASE_TEMPORARY_FILE_H
#define BASE_TEMPORARY_FILE_H

#include "base/error.h"

#include <stdio.h>
#include <sys/types.h>

/* The descriptor, or -1. */
int temporary_file_open(struct error *err);

/* The same as a stream for writing and reading, or NULL. */
FILE *temporary_file_open_stream(struct error *err);

bool temporary_file_write(int fd, const void *data, size_t size, off_t at, struct error *err);
bool temporary_file_read(int fd, void *data, size_t size, off_t at, struct error *err);

#endif
