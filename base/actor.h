/* Who is running this process, for the record. It proves nothing: sudo's word is in the
 * environment, which the user controls. */
#ifndef BASE_ACTOR_H
#define BASE_ACTOR_H

struct actor {
    char user[160]; /* "alice", or under sudo "alice as root". A number if it has no name. */
    char host[256];
    int pid;
};

/* Safe from any thread. */
struct actor actor_of_process(void);

#endif
