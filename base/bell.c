#include "base/bell.h"

#include "base/mem.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

struct bell {
    char *path;
    int file_fd;  /* -1 until first needed. */
    int watch_fd; /* -1 unless listening. */
};

struct bell *bell_open(const char *path)
{
    struct bell *bell = mem_alloc(sizeof *bell);
    *bell = (struct bell){.path = mem_strdup(path), .file_fd = -1, .watch_fd = -1};
    return bell;
}

static void close_fd(int *fd)
{
    if (*fd >= 0) {
        close(*fd);
        *fd = -1;
    }
}

void bell_close(struct bell *bell)
{
    if (bell != NULL) {
        close_fd(&bell->file_fd);
        close_fd(&bell->watch_fd);
        free(bell->path);
        free(bell);
    }
}

static bool open_file(struct bell *bell)
{
    if (bell->file_fd < 0) {
        bell->file_fd = open(bell->path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    }
    return bell->file_fd >= 0;
}

void bell_ring(struct bell *bell)
{
    if (open_file(bell) && pwrite(bell->file_fd, "\a", 1, 0) < 0) {
        close_fd(&bell->file_fd); /* The next ring starts afresh. */
    }
}

int bell_fd(struct bell *bell)
{
    if (bell->watch_fd < 0) {
        open_file(bell); /* Only a file that exists can be watched. */
        bell->watch_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
        if (bell->watch_fd >= 0 && inotify_add_watch(bell->watch_fd, bell->path, IN_MODIFY) < 0) {
            close_fd(&bell->watch_fd);
        }
    }
    return bell->watch_fd;
}

bool bell_clear(struct bell *bell)
{
    /* The kernel merges equal events, so one read nearly always takes them all. */
    char events[16 * sizeof(struct inotify_event)];
    bool rang = false;
    ssize_t size = sizeof events;
    while (bell->watch_fd >= 0 && size == sizeof events) {
        size = read(bell->watch_fd, events, sizeof events);
        rang = rang || size > 0;
    }
    return rang;
}
