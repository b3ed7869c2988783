#define NDEBUG /* As in a release build. */
#include "base/invariant.h"

#include "tests/support/scene.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void count_to(int count)
{
    INVARIANT(count < 3);
}

Test(invariant, a_broken_one_is_logged_and_aborts)
{
    int ends[2];
    cr_assert_eq(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        dup2(ends[1], STDERR_FILENO);
        count_to(2);
        count_to(3);
        _exit(0);
    }
    close(ends[1]);
    int status = 0;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    char text[512] = "";
    cr_assert_gt(read(ends[0], text, sizeof text - 1), 0);
    close(ends[0]);
    ASSERT_CONTAINS(text, "internal error in count_to");
    ASSERT_CONTAINS(text, "expected count < 3");
}
