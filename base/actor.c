#include "base/actor.h"

#include "base/text.h"

#include <pthread.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct actor known;

/* Once, since looking up a user can mean asking a directory server. */
static void find_out(void)
{
    struct passwd entry;
    struct passwd *found = NULL;
    char strings[4096];
    struct buf user = {0};
    const char *sudoer = getenv("SUDO_USER");
    getpwuid_r(geteuid(), &entry, strings, sizeof strings, &found);
    if (sudoer != NULL && sudoer[0] != '\0' && !(found && text_equal(sudoer, found->pw_name))) {
        char name[64];
        snprintf(name, sizeof name, "%s", sudoer);
        text_add_printable(&user, name);
        buf_add_text(&user, " as ");
    }
    if (found != NULL) {
        text_add_printable(&user, found->pw_name);
    } else {
        buf_add_format(&user, "%u", (unsigned)geteuid());
    }
    snprintf(known.user, sizeof known.user, "%s", buf_text(&user));
    buf_free(&user);
    gethostname(known.host, sizeof known.host - 1);
}

struct actor actor_of_process(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_out);
    struct actor actor = known;
    actor.pid = getpid();
    return actor;
}
