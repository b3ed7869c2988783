/* What is refused without any broker. */
#include "base/mem.h"
#include "tests/support/port.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <string.h>
#include <unistd.h>

static int holder;
static const char *nobody; /* An address of ours at which nothing listens. */

static void enter(void)
{
    scene_enter();
    nobody = scene_format("127.0.0.1:%d", port_reserve(&holder));
    LOCKSTEP_OK("group", "create", "g", "--target", "target.db");
}

static void leave(void)
{
    close(holder);
    scene_leave();
}

TestSuite(kafka_url, .init = enter, .fini = leave);

static const char *refusal(int code, const char *store)
{
    const char *text =
        LOCKSTEP_EXITS(code, "queue", "add", "q", "--group", "g", "--tables", "t", "--store", store)
            .err;
    cr_assert_null(strstr(text, "hunter2"), "%s", text);
    return text;
}

Test(kafka_url, a_bad_url_is_named_without_its_secrets)
{
    static const char *const cases[][2] = {
        {"", "names no topic"},
        {",/t", "list of brokers"},
        {"0000/t", "list of brokers"},
        {"/a/b", "topic that Kafka does not allow"},
        {"/t?acks=0", "setting 1"},
        {"/t?sasl.kerberos.kinit.cmd=true", "setting 1"},
        {"/t?sasl.password=a&hunter2", "malformed setting 2"},
        {"/t?sasl.password=hunter2%zz", "malformed setting 1"},
        {"/t?security.protocol=hunter2", "refuses the value of security.protocol"},
        {"/t?security.protocol=ssl&ssl.key.pem=hunter2", "ssl.key.pem"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ASSERT_CONTAINS(refusal(2, scene_format("kafka://%s%s", nobody, cases[i][0])), cases[i][1]);
    }
    ASSERT_CONTAINS(refusal(2, scene_format("kafka://me:hunter2@%s/t", nobody)), "sasl.username");
    ASSERT_CONTAINS(refusal(2, "kafka:/t?ssl.key.pem=hunter2"), "unknown scheme");
    cr_assert_eq(scene_query_int("lockstep.db", "SELECT count(*) FROM recvqueues"), 0);
}

Test(kafka_url, brokers_that_are_down_are_named)
{
    ASSERT_CONTAINS(refusal(1, scene_format("kafka://%s/t", nobody)), "Connection refused");
}

Test(kafka_url, it_is_no_database)
{
    const char *url = scene_format("kafka://%s/t", nobody);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "group", "create", "h", "--target", url).err, "--store");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "modify", "g", scene_format("source=%s", url)).err,
                    "--store");
    LOCKSTEP_EXITS(2, "status", "--control", url);
}
