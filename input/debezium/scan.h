/* Walks JSON text in place. A record is JSON inside JSON, and most of it is of no use to us, so a
 * parser that reports every token would take most of the time.
 *
 * Bad syntax sets `bad` and moves to the end, so that loops stop; look at it once, afterwards. */
#ifndef INPUT_DEBEZIUM_SCAN_H
#define INPUT_DEBEZIUM_SCAN_H

#include "base/buf.h"
#include "input/json/tree.h"

#include <string.h>

struct scan {
    const char *at;
    const char *end;
    bool opened; /* Just after a bracket, where no comma is due. */
    bool bad;
};

struct scan scan_of(struct slice json);

/* Enters the object or array that comes next, if `bracket` opens it. Otherwise takes nothing. */
bool scan_enter(struct scan *scan, char bracket);

/* Moves to the next field's value, or leaves the object. `name` still has its escapes. */
bool scan_field(struct scan *scan, struct slice *name);

/* Moves to the next element, or leaves the array. */
bool scan_element(struct scan *scan);

/* Takes one value of any kind, and returns its JSON; "null" after bad syntax. */
struct slice scan_value(struct scan *scan);

/* Takes a string, and adds its contents to `out`. With `inside`, the scan is past its quote. */
void scan_string(struct scan *scan, bool inside, struct buf *out);

/* Whether all was good and nothing is left. */
bool scan_finish(struct scan *scan);

/* These take a value's JSON. */

/* False unless it is an integer that fits. */
bool json_to_int64(struct slice json, int64_t *integer);

/* A string's contents, with their escapes; any other value as it is. */
struct slice json_unquoted(struct slice json);

/* The JSON of an object's field; NULL data if there is none. */
struct slice json_field(struct slice json, const char *name);

__attribute__((always_inline)) static inline bool slice_equals(struct slice slice, const char *text)
{
    return slice.size == strlen(text) && memcmp(slice.data, text, slice.size) == 0;
}

/* Keeps `value` in the member of `fields` that has the field's name. */
#define SCAN_KEEP(name, value, fields, member)                                                     \
    ((fields)->member = slice_equals(name, #member) ? (value) : (fields)->member)

/* Also if it is absent. */
static inline bool json_is_null(struct slice json)
{
    return json.size == 0 || json.data[0] == 'n';
}

#endif
