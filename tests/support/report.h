/* Reads the JSON documents that commands print. */
#ifndef TESTS_SUPPORT_REPORT_H
#define TESTS_SUPPORT_REPORT_H

#include "tests/support/scene.h"

/* The value at a path such as "queues.0.name": a string's contents, or any other value as JSON. */
const char *report_field(const char *document, const char *path);

#define ASSERT_FIELD(document, path, expected) ASSERT_TEXT(report_field(document, path), expected)

/* A field of the first group in a fresh `status --json`. */
const char *report_status(const char *path);
bool report_status_is(const char *path, const char *expected);

#endif
