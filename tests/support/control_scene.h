/* A control store for tests of the coordinator: group "g" with the queues "a", "b" and "c", and an
 * empty target. It is CONTROL_FILE, or with TEST_CONTROL=postgres on a server of its own.
 * Declare a suite with .init = control_scene_enter, .fini = control_scene_leave. */
#ifndef TESTS_SUPPORT_CONTROL_SCENE_H
#define TESTS_SUPPORT_CONTROL_SCENE_H

#include "coordinator/store/group_state.h"
#include "coordinator/store/publish.h"
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#define CONTROL_FILE "lockstep.db"

void control_scene_enter(void);
void control_scene_leave(void);

const char *control_scene_url(void);
bool control_scene_is_file(void);
struct pg_server *control_scene_server(void); /* NULL for a file. */
struct control *control_scene_store(void);

/* One view, refreshed at each call. */
const struct group_state *control_scene_view(void);

struct publisher control_scene_claim(const char *queue);
void control_scene_publish(const struct publisher *publisher, struct queue_position publication);

#endif
