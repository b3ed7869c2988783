/* What callers get from a source that has none of the optional operations. */
#include "sources/backend.h"
#include "tests/support/scene.h"

static const struct source_ops ops = {.traits = {.name = "plain"}};
static struct source source = {.ops = &ops};
static struct error err;

static void assert_refused(bool ok, const char *message)
{
    cr_assert(!ok && err.kind == ERROR_INPUT);
    ASSERT_CONTAINS(err.message, message);
    err = (struct error){0};
}

Test(source_backend, has_nothing_to_track_or_remove)
{
    ASSERT_OK(source_track(&source, NULL, &err) && source_audit(&source, NULL, &err) &&
                  source_sample(&source, NULL, &err) && source_pin_log(&source, "g", &err) &&
                  source_drop_slot(&source, "g", &err) && source_remove(&source, &err),
              err);
}

Test(source_backend, refuses_what_it_cannot_answer)
{
    struct source_slot slot;
    char *found;
    assert_refused(source_read_slot(&source, "g", &slot, &err), "a plain source has no slots");
    assert_refused(source_list_tracked(&source, &err) != NULL, "no catalog");
    assert_refused(source_snapshot_new(&source, &err) != NULL, "no snapshot");
    assert_refused(source_find_writes(&source, NULL, 1, &found, &err), "no handover");
}
