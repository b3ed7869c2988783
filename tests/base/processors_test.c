#include "base/processors.h"

#include "base/mem.h"
#include "tests/support/scene.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_bool is_over;

static void *spin(void *unused)
{
    while (!is_over) {
    }
    return unused;
}

Test(processors, they_are_busy_with_a_thread_on_each)
{
    size_t count = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    pthread_t *threads = mem_zeroed(count, sizeof *threads);
    for (size_t i = 0; i < count; i++) {
        cr_assert_eq(pthread_create(&threads[i], NULL, spin, NULL), 0);
    }
    AWAIT(processors_are_busy());
    is_over = true;
    for (size_t i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
    }
    free(threads);
}
