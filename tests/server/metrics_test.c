#include "server/metrics.h"
#include "tests/support/scene.h"

#include <stdlib.h>
#include <string.h>

Test(metrics, escapes_labels_keeps_digits_and_leaves_out_the_unknown)
{
    json_t *groups = json_pack("[{ss ss sn s{si s[{ss si}]}}]", "name", "a\"b\\c\nd", "safe_lsn",
                               "9223372036854775807", "recovery_lsn", "source", "held_bytes", 7,
                               "captures", "name", "q", "held_bytes", 5);
    char *text = metrics_of_groups(groups);
    ASSERT_CONTAINS(text, "group_safe_lsn{group=\"a\\\"b\\\\c\\nd\"} 9223372036854775807\n");
    ASSERT_CONTAINS(text, "source_held_bytes{group=\"a\\\"b\\\\c\\nd\"} 7\n");
    ASSERT_CONTAINS(text, ",capture=\"q\"} 5\n");
    cr_assert_null(strstr(text, "recovery_lsn{"));
    free(text);
    json_decref(groups);
}
