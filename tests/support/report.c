#include "tests/support/report.h"

#include "tests/support/process.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

const char *report_field(const char *document, const char *path)
{
    json_t *root = json_loads(document, 0, NULL);
    cr_assert_not_null(root, "not JSON: %s", document);
    json_t *value = root;
    for (const char *step = path; *step != '\0';) {
        size_t length = strcspn(step, ".");
        value = json_is_array(value)
                    ? json_array_get(value, strtoul(step, NULL, 10))
                    : json_object_get(value, scene_format("%.*s", (int)length, step));
        cr_assert_not_null(value, "no %s in %s", path, document);
        step += length + (step[length] == '.' ? 1 : 0);
    }
    char *json = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
    const char *text = scene_format("%s", json_is_string(value) ? json_string_value(value) : json);
    free(json);
    json_decref(root);
    return text;
}

const char *report_status(const char *path)
{
    return report_field(LOCKSTEP_OK("status", "--json").out, scene_format("groups.0.%s", path));
}

bool report_status_is(const char *path, const char *expected)
{
    return strcmp(report_status(path), expected) == 0;
}
