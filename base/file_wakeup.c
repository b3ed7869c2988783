#include "base/file_wakeup.h"

#include "base/mem.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

struct file_wakeup {
    char *path;
    int file_fd;  /* -1 until first needed. */
    int watch_fd; /* -1 unless listening. */
};

struct file_wakeup *file_wakeup_open(const char *path)
{
    struct file_wakeup *wakeup = mem_alloc(sizeof *wakeup);
    *wakeup = (struct file_wakeup){.path = mem_strdup(path), .file_fd = -1, .watch_fd = -1};
    return wakeup;
}

static void close_fd(int *fd)
{
    if (*fd >= 0) {
        close(*fd);
        *fd = -1;
    }
}

void file_wakeup_close(struct file_wakeup *wakeup)
{
    if (wakeup != NULL) {
        close_fd(&wakeup->file_fd);
        close_fd(&wakeup->watch_fd);
        free(wakeup->path);
        free(wakeup);
    }
}

static bool open_file(struct file_wakeup *wakeup)
{
    if (wakeup->file_fd < 0) {
        wakeup->file_fd = open(wakeup->path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    }
    return wakeup->file_fd >= 0;
}

void file_wakeup_ring(struct file_wakeup *wakeup)
{
    if (open_file(wakeup) && pwrite(wakeup->file_fd, "\a", 1, 0) < 0) {
        close_fd(&wakeup->file_fd); /* The next ring starts afresh. */
    }
}

int file_wakeup_fd(struct file_wakeup *wakeup)
{
    if (wakeup->watch_fd < 0) {
        open_file(wakeup); /* Only a file that exists can be watched. */
        wakeup->watch_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
        if (wakeup->watch_fd >= 0 &&
            inotify_add_watch(wakeup->watch_fd, wakeup->path, IN_MODIFY) < 0) {
            close_fd(&wakeup->watch_fd);
        }
    }
    return wakeup->watch_fd;
}

bool file_wakeup_clear(struct file_wakeup *wakeup)
{
    /* The kernel merges equal events, so one read nearly always takes them all. */
    char events[16 * sizeof(struct inotify_event)];
    bool rang = false;
    ssize_t size = sizeof events;
    while (wakeup->watch_fd >= 0 && size == sizeof events) {
        size = read(wakeup->watch_fd, events, sizeof events);
        rang = rang || size > 0;
    }
    return rang;
}
