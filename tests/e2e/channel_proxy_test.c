/* A proxy would read all of a plain http request, so it gets none. */
#include "tests/support/bank.h"
#include "tests/support/receiver.h"
#include "tests/support/scene.h"
#include "tests/support/serving.h"

#include <stdlib.h>

TestSuite(channel_proxy, .init = scene_enter, .fini = scene_leave);

/* Nothing listens on port 1, so a request that went by the proxy would never arrive. */
static void name_a_proxy(void)
{
    unsetenv("no_proxy");
    unsetenv("NO_PROXY");
    setenv("http_proxy", "http://127.0.0.1:1", 1);
    setenv("all_proxy", "http://127.0.0.1:1", 1);
}

Test(channel_proxy, a_token_goes_straight_to_serve)
{
    const struct bank_stream *stream = bank_generate(3);
    bank_create(NULL);
    struct serving serving = serving_start_channels();
    name_a_proxy();
    scene_write("in.jsonl", bank_lines(stream, 1, 3));
    LOCKSTEP_OK("put", "bank", "in.jsonl", SERVING_TO(serving.url));
    bank_apply_all();
    bank_assert_at(stream, bank_lsn(3));
}

Test(channel_proxy, an_alert_goes_straight_to_its_receiver)
{
    const struct bank_stream *stream = bank_generate(3);
    bank_create(ARGV("stall_alert_ms=100", scene_format("alert_url=%s", receiver_start())));
    bank_put(stream, bank_queues[0], 1, 3);
    name_a_proxy();
    LOCKSTEP_START("run", "bank");
    ASSERT_CONTAINS(receiver_take(200), "firing");
}
