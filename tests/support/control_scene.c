#include "tests/support/control_scene.h"

#include "base/text.h"

#include <stdlib.h>

static struct pg_server *server;
static const char *url;
static struct control *control;
static struct group_state *view;

void control_scene_enter(void)
{
    scene_enter();
    struct error err = {0};
    server = control_scene_is_file() ? NULL : pg_server_new(NULL);
    url = server != NULL ? pg_server_url(server, "postgres") : CONTROL_FILE;
    control = control_open(url, CONTROL_CREATE, &err);
    ASSERT_OK(control, err);
    scene_sql("target.db", "CREATE TABLE t (id INTEGER PRIMARY KEY)");
    scene_sql(url, "INSERT INTO mcgparms (mcgname, target) VALUES ('g', 'target.db');"
                   "INSERT INTO recvqueues (recvq, mcgname, store)"
                   " VALUES ('c', 'g', 'c.db'), ('a', 'g', 'a.db'), ('b', 'g', 'b.db');"
                   "INSERT INTO mcgsync (mcgname, recvq) SELECT mcgname, recvq FROM recvqueues");
    view = group_state_load(control, "g", &err);
    ASSERT_OK(view, err);
}

void control_scene_leave(void)
{
    group_state_free(view);
    control_free(control);
    scene_leave();
}

const char *control_scene_url(void)
{
    return url;
}

struct pg_server *control_scene_server(void)
{
    return server;
}

bool control_scene_is_file(void)
{
    return !text_equal(getenv("TEST_CONTROL"), "postgres");
}

struct control *control_scene_store(void)
{
    return control;
}

const struct group_state *control_scene_view(void)
{
    struct error err = {0};
    ASSERT_OK(group_state_refresh(control, &view, &err), err);
    return view;
}

struct publisher control_scene_claim(const char *queue)
{
    struct error err = {0};
    struct publisher publisher = {.group = "g", .queue = queue};
    ASSERT_OK(publish_claim(control, &publisher, &err), err);
    return publisher;
}

void control_scene_publish(const struct publisher *publisher, struct queue_position publication)
{
    struct error err = {0};
    ASSERT_OK(publish_position(control, publisher, &publication, &err), err);
}
