#include "server/redact.h"
#include "tests/support/report.h"

#include <stdlib.h>
#include <string.h>

TestSuite(redact, .init = scene_enter, .fini = scene_leave);

Test(redact, keeps_what_is_retried_and_withholds_what_can_quote_a_row)
{
    json_t *groups =
        json_pack("[{ss s{ss ss s[{sb ss ss} {sb ss}]} s[{ss ss} {ss ss} {ss ss}]}]",
                  "a_later_field", "forced although queue q stopped: SECRET", "source",
                  "load_error", "SECRET", "load_hint", "SECRET", "captures", "stopped", true,
                  "last_error", "SECRET", "last_hint", "SECRET", "stopped", false, "last_error",
                  "connection refused", "events", "kind", "load_failed", "detail", "SECRET", "kind",
                  "a_later_kind", "detail", "SECRET", "kind", "pause", "detail", "paused");
    redact_groups(groups);
    char *text = json_dumps(json_array_get(groups, 0), 0);
    cr_assert_null(strstr(text, "SECRET"), "%s", text);
    ASSERT_CONTAINS(report_field(text, "a_later_field"), "forced although queue q stopped: ");
    ASSERT_FIELD(text, "source.captures.1.last_error", "connection refused");
    ASSERT_FIELD(text, "events.2.detail", "paused");
    free(text);
    json_decref(groups);
}
