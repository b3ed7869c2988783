/* Follows the change log. */
#ifndef CAPTURE_SQLITE_STREAM_H
#define CAPTURE_SQLITE_STREAM_H

#include "capture/source.h"

/* source_stream. */
bool lite_stream(struct source *source, const char *slot, const struct source_feed *feed,
                 struct error *err);

#endif
