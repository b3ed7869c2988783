/* A SQLite VFS that test builds link into lockstep, idle unless $TEST_DISK is set. It injects the
 * plan's fault, and in place of each sync saves a copy of the file: what a power loss must keep.
 * Removing a file counts as durable at once. */
#include "tests/disk/plan.h"

#include "base/mem.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHUNK_SIZE 65536

/* Follows the real VFS's own structure in each sqlite3_file. */
struct extra {
    const char *path;
    const sqlite3_io_methods *real;
    sqlite3_io_methods methods;
    bool is_on_disk;
    bool has_log;
};

static struct disk_plan *plan;
static sqlite3_vfs *real_vfs;
static sqlite3_vfs vfs;

static void require(bool ok, const char *what)
{
    if (!ok) {
        perror(what);
        abort();
    }
}

static struct extra *extra_of(sqlite3_file *file)
{
    return (struct extra *)((char *)file + real_vfs->szOsFile);
}

/* SQLITE_OK if the operation is to go ahead. */
static int inject(sqlite3_file *file, enum disk_operation operation, int error)
{
    if (!extra_of(file)->is_on_disk || plan->fault == DISK_SOUND || plan->operation != operation) {
        return SQLITE_OK;
    }
    long index = atomic_fetch_add(&plan->count, 1) - plan->spared;
    if (index < 0 || index >= plan->length) {
        return SQLITE_OK;
    }
    if (plan->fault == DISK_KILL) {
        (void)raise(SIGKILL);
    }
    errno = plan->fault == DISK_FULL ? ENOSPC : EIO;
    return plan->fault == DISK_FULL ? SQLITE_FULL : error;
}

static int read_file(sqlite3_file *file, void *data, int size, sqlite3_int64 offset)
{
    int code = inject(file, DISK_READ, SQLITE_IOERR_READ);
    return code != SQLITE_OK ? code : extra_of(file)->real->xRead(file, data, size, offset);
}

/* A write that fails has got half way. */
static int write_file(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    int code = inject(file, DISK_WRITE, SQLITE_IOERR_WRITE);
    int written =
        extra_of(file)->real->xWrite(file, data, code == SQLITE_OK ? size : (size + 1) / 2, offset);
    return code != SQLITE_OK ? code : written;
}

/* Through SQLite's own descriptor: closing another would drop its locks. A process that is killed
 * in here leaves some old blocks and some new, as an unfinished sync does. */
static void copy_out(sqlite3_file *file, int fd)
{
    const sqlite3_io_methods *real = extra_of(file)->real;
    sqlite3_int64 size = 0;
    require(real->xFileSize(file, &size) == SQLITE_OK, "size");
    char *chunk = mem_alloc(CHUNK_SIZE);
    for (sqlite3_int64 offset = 0; offset < size; offset += CHUNK_SIZE) {
        int part = size - offset < CHUNK_SIZE ? (int)(size - offset) : CHUNK_SIZE;
        int code = real->xRead(file, chunk, part, offset);
        require(code == SQLITE_OK || code == SQLITE_IOERR_SHORT_READ, "read");
        require(write(fd, chunk, (size_t)part) == part, "write");
    }
    require(ftruncate(fd, size) == 0, "truncate");
    free(chunk);
}

static void save(sqlite3_file *file)
{
    char *synced = mem_format("%s" DISK_SYNCED_SUFFIX, extra_of(file)->path);
    int fd = open(synced, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    require(fd >= 0, synced);
    /* One at a time, or an older copy could replace a newer one. */
    while (flock(fd, LOCK_EX) != 0) {
        require(errno == EINTR, synced);
    }
    copy_out(file, fd);
    close(fd);
    free(synced);
}

static int sync_file(sqlite3_file *file, int flags)
{
    (void)flags;
    int code = inject(file, DISK_SYNC, SQLITE_IOERR_FSYNC);
    if (code == SQLITE_OK && extra_of(file)->is_on_disk) {
        save(file);
    }
    return code;
}

static int map_log_index(sqlite3_file *file, int page, int size, int extend, void volatile **map)
{
    extra_of(file)->has_log = true;
    return extra_of(file)->real->xShmMap(file, page, size, extend, map);
}

/* With a write-ahead log, this lock is asked for only to learn whether a connection is the last. */
static int lock_file(sqlite3_file *file, int level)
{
    const struct extra *extra = extra_of(file);
    if (level == SQLITE_LOCK_EXCLUSIVE && extra->has_log && extra->is_on_disk && plan->is_shared) {
        return SQLITE_BUSY;
    }
    return extra->real->xLock(file, level);
}

static int open_file(sqlite3_vfs *self, const char *path, sqlite3_file *file, int flags, int *given)
{
    (void)self;
    int code = real_vfs->xOpen(real_vfs, path, file, flags, given);
    if (code != SQLITE_OK) {
        return code;
    }
    struct extra *extra = extra_of(file);
    *extra = (struct extra){
        .path = path,
        .real = file->pMethods,
        .methods = *file->pMethods,
        .is_on_disk = path != NULL && text_starts_with(path, plan->root),
    };
    extra->methods.xRead = read_file;
    extra->methods.xWrite = write_file;
    extra->methods.xSync = sync_file;
    extra->methods.xLock = lock_file;
    extra->methods.xShmMap = extra->real->xShmMap != NULL ? map_log_index : NULL;
    file->pMethods = &extra->methods;
    return SQLITE_OK;
}

static int delete_file(sqlite3_vfs *self, const char *path, int sync_folder)
{
    (void)self;
    int code = real_vfs->xDelete(real_vfs, path, sync_folder);
    char *synced = mem_format("%s" DISK_SYNCED_SUFFIX, path);
    (void)unlink(synced);
    free(synced);
    return code;
}

__attribute__((constructor)) static void install(void)
{
    const char *path = getenv(DISK_VARIABLE);
    if (path == NULL) {
        return;
    }
    int fd = open(path, O_RDWR | O_CLOEXEC);
    plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    require(plan != MAP_FAILED && close(fd) == 0, path);
    real_vfs = sqlite3_vfs_find(NULL);
    vfs = *real_vfs;
    vfs.zName = "simulated disk";
    vfs.szOsFile += (int)sizeof(struct extra);
    vfs.xOpen = open_file;
    vfs.xDelete = delete_file;
    require(sqlite3_vfs_register(&vfs, 1) == SQLITE_OK, vfs.zName);
}
