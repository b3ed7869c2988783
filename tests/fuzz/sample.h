/* Frames for seeds, with every kind of frame, record and value between them. */
#ifndef TESTS_FUZZ_SAMPLE_H
#define TESTS_FUZZ_SAMPLE_H

#include "base/buf.h"

/* Appends a few transactions as stored frames, each with a body of at most `body_limit`. */
void sample_add_frames(struct buf *out, size_t body_limit);

#endif
