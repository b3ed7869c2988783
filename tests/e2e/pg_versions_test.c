/* What differs between releases of PostgreSQL. */
#include "tests/support/pg_server.h"
#include "tests/support/port.h"
#include "tests/support/report.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

TestSuite(pg_versions, .init = scene_enter, .fini = scene_leave);

static void add_message(struct buf *out, char type, const char *body, size_t size)
{
    uint32_t length = htonl((uint32_t)(size + sizeof length));
    buf_add_char(out, type);
    buf_add(out, &length, sizeof length);
    buf_add(out, body, size);
}

/* What `status` says of a control store that lets it in as this version. */
static const char *meet_version(const char *version)
{
    int listener = -1;
    int port = port_listen(&listener);
    struct process *status = LOCKSTEP_START(
        "status", "--control",
        scene_format("postgresql://me@127.0.0.1:%d/db?sslmode=disable&gssencmode=disable", port));
    int client = accept(listener, NULL, NULL);
    char startup[1024];
    cr_assert(read(client, startup, sizeof startup) > 0);
    struct buf parameter = {0};
    buf_add_format(&parameter, "server_version%c%s%c", '\0', version, '\0');
    struct buf welcome = {0};
    add_message(&welcome, 'R', "\0\0\0\0", 4);
    add_message(&welcome, 'S', parameter.data, parameter.size);
    add_message(&welcome, 'Z', "I", 1);
    cr_assert(write(client, welcome.data, welcome.size) == (ssize_t)welcome.size);
    struct outcome outcome = process_expect(process_wait(status), 2, __FILE__, __LINE__);
    buf_free(&welcome);
    buf_free(&parameter);
    close(client);
    close(listener);
    return outcome.err;
}

Test(pg_versions, those_that_are_not_tested_are_refused)
{
    ASSERT_CONTAINS(meet_version("12.22"),
                    "is PostgreSQL 12, and this lockstep works with 13 to 18");
    ASSERT_CONTAINS(meet_version("15.2"), "needs 15.3 or later");
    ASSERT_CONTAINS(meet_version("19.1"), "hint: upgrade lockstep");
}

static bool add_was_tried(const char *source)
{
    return !report_status_is("source.load_error", "null") ||
           scene_query_int(source, "SELECT count(*) FROM pg_publication_tables"
                                   " WHERE tablename = 'b'") > 0;
}

/* Up to 16.8 and its peers, the decoder would never send b again. */
Test(pg_versions, a_table_that_is_added_under_a_writer_goes_on_streaming)
{
    struct pg_server *server = pg_server_new(NULL);
    const char *source = pg_server_url(server, "source");
    scene_sql(source, "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY)");
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", "t.db", "ignore_tables=b");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g");

    struct process *writer = process_start(ARGV(pg_server_program("psql"), "-XAtq", source));
    process_send(writer, "BEGIN; INSERT INTO b VALUES (1) RETURNING id;\n");
    AWAIT(process_out(writer)[0] != '\0');
    LOCKSTEP_OK("modify", "g", "ignore_tables=default");
    AWAIT(add_was_tried(source));
    process_send(writer, "INSERT INTO b VALUES (2); COMMIT;\n");
    process_wait(writer);
    AWAIT(LOCKSTEP("wait", "g", "--timeout", "1").code == 0);

    scene_sql(source, "INSERT INTO b VALUES (3)");
    LOCKSTEP_OK("wait", "g");
    ASSERT_TEXT(scene_query("t.db", "SELECT group_concat(id) FROM b"), "1,2,3");
}
