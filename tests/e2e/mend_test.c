/* Gaps between SQLite files. pg_mend_test.c has those of PostgreSQL. */
#include "tests/support/restored_source.h"
#include "tests/support/scene.h"

TestSuite(mend, .init = scene_enter, .fini = scene_leave);

Test(mend, a_restored_source_takes_the_lsns_back)
{
    restored_source_play("q.db");
}
