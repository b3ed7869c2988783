/* A Debezium connector's configuration. It is judged alike when it is saved again as JSON. */
#include "ops/check/connector.h"
#include "ops/check/connector_file.h"
#include "tests/fuzz/fuzz.h"

#include "base/mem.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static size_t count_findings(const json_t *settings)
{
    struct error err = {0};
    struct checklist list = {0};
    (void)fuzz_accepted(connector_judge(settings, &list, &err), &err);
    size_t count = checklist_count(&list, CHECKLIST_FAILED);
    checklist_free(&list);
    return count;
}

void fuzz_one(struct wire input)
{
    struct error err = {0};
    char *text = fuzz_copy(input);
    json_t *settings = connector_file_parse(text, input.left, &err);
    if (fuzz_accepted(settings != NULL, &err)) {
        size_t count = count_findings(settings);
        char *saved = text_is_utf8(text, input.left) ? json_dumps(settings, 0) : NULL;
        if (saved != NULL && strstr(saved, "\"debezium.") == NULL) {
            json_t *again = connector_file_parse(saved, strlen(saved), &err);
            REQUIRE_OK(again != NULL, &err);
            REQUIRE(count_findings(again) == count);
            json_decref(again);
        }
        free(saved);
    }
    json_decref(settings);
    free(text);
}

void fuzz_make_seeds(void)
{
    static const char *const seeds[] = {
        "# a\r\nconnector.class : MySql\\\n Connector\nskipped\\u002eoperations none\\t\n",
        ("debezium.source.connector.class=PostgresConnector\ndebezium.format.value=json\n"
         "topic.creation.groups=a, b\ntopic.creation.b.include=transaction\noffset.storage=x"),
        "{'name':'n','config':{'connector.class':'PostgresConnector','transforms':[1,null]}}",
        "{'n':{'info':{'config':{'connector.class':'MySqlConnector','column.mask.x':true}}}}",
    };
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        fuzz_seed_json(seeds[i]);
    }
}
