/* A Debezium connector's configuration, read from the forms in which people keep it: Java
 * properties for Connect, the embedded engine or Debezium Server, and the JSON of Connect's REST
 * interface. It holds passwords, so no error shows any of it. No I/O. */
#ifndef OPS_CHECK_CONNECTOR_FILE_H
#define OPS_CHECK_CONNECTOR_FILE_H

#include "base/error.h"

#include <jansson.h>

#define CONNECTOR_FILE_MAX_SIZE ((size_t)1 << 20)

/* A new object of strings, under the names that Connect gives the settings. */
json_t *connector_file_parse(const char *text, size_t size, struct error *err);

/* NULL if it is not set, or is empty. */
const char *connector_setting(const json_t *settings, const char *name);

#endif
