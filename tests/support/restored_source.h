/* A SQLite source goes back to a backup under a running group, which is then repaired. */
#ifndef TESTS_SUPPORT_RESTORED_SOURCE_H
#define TESTS_SUPPORT_RESTORED_SOURCE_H

/* `store` is that of the group's one queue. */
void restored_source_play(const char *store);

#endif
