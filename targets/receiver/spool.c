#include "targets/receiver/spool.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool lock_new(int fd, const char *path, struct error *err)
{
    struct stat info;
    if (flock(fd, LOCK_EX) != 0 || fstat(fd, &info) != 0) {
        return error_errno(err, "cannot lock %s", path);
    }
    return info.st_nlink > 0 ||
           error_set(err, ERROR_HELD, "%s was deleted before it could be locked", path);
}

bool spool_create(struct spool *spool, const char *folder, const char *queue, struct error *err)
{
    char *path = mem_format("%s/" SPOOL_PREFIX "%d-%" PRId64 "%s%s.tmp", folder, (int)gettid(),
                            clock_wall_us(), queue != NULL ? "." : "", queue != NULL ? queue : "");
    FILE *file = fopen(path, "w+xe");
    if (file == NULL) {
        error_record_errno(err, "cannot create %s", path);
        free(path);
        return false;
    }
    *spool = (struct spool){.file = file, .path = path, .name = strrchr(path, '/') + 1};
    return lock_new(fileno(file), path, err);
}

bool spool_write(struct spool *spool, const char *data, size_t size, struct error *err)
{
    spool->size += (int64_t)size;
    return fwrite(data, 1, size, spool->file) == size ||
           error_errno(err, "cannot write %s", spool->path);
}

bool spool_flush(struct spool *spool, struct error *err)
{
    return fflush(spool->file) == 0 || error_errno(err, "cannot write %s", spool->path);
}

bool spool_sync(struct spool *spool, struct error *err)
{
    return spool_flush(spool, err) &&
           (fsync(fileno(spool->file)) == 0 || error_errno(err, "cannot sync %s", spool->path)) &&
           path_sync_parent(spool->path, err);
}

void spool_close(struct spool *spool)
{
    if (spool->file != NULL) {
        if (!spool->is_kept) {
            unlink(spool->path);
        }
        (void)fclose(spool->file);
    }
    free(spool->path);
    *spool = (struct spool){0};
}

/* The lock comes first: its writer lets go of a file only after it has listed it. */
static void delete_if_abandoned(int folder, const char *name, struct sql *db)
{
    int fd = openat(folder, name, O_RDWR | O_CLOEXEC);
    if (fd < 0) {
        return;
    }
    bool is_listed = true;
    struct error unknown;
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 &&
        sql_query_bool(db,
                       "SELECT $1 IN (SELECT file FROM receiver_outbox"
                       " UNION ALL SELECT file FROM receiver_copies)",
                       SQL_ARGS(sql_text(name)), &is_listed, &unknown) &&
        !is_listed) {
        unlinkat(folder, name, 0);
    }
    close(fd);
}

void spool_sweep(const char *folder, struct sql *db, const char *queue)
{
    DIR *listing = opendir(folder);
    if (listing == NULL) {
        return;
    }
    char *of_queue = mem_format(".%s.tmp", queue != NULL ? queue : "");
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        const char *ending = strchr(entry->d_name, '.');
        if (text_starts_with(entry->d_name, SPOOL_PREFIX) &&
            (text_equal(ending, ".tmp") || text_equal(ending, of_queue))) {
            delete_if_abandoned(dirfd(listing), entry->d_name, db);
        }
    }
    free(of_queue);
    closedir(listing);
}
