#include "tests/support/disk.h"

#include "base/mem.h"
#include "tests/support/scene.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define BLOCK_SIZE 4096

enum fate {
    KEEPS_ALL,
    LOSES_SOME,
    LOSES_ALL,
};

static struct disk_plan *plan;
static int changed_files;
static const char *victims; /* NULL leaves it to chance. */

void disk_attach(const char *folder)
{
    const char *path = scene_path("disk-plan");
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    cr_assert(fd >= 0 && ftruncate(fd, sizeof *plan) == 0 && mkdir(folder, 0700) == 0);
    plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    cr_assert(plan != MAP_FAILED && close(fd) == 0 && setenv(DISK_VARIABLE, path, 1) == 0);
    (void)snprintf(plan->root, sizeof plan->root, "%s/", scene_path(folder));
    plan->fault = DISK_SOUND;
}

void disk_share(bool is_shared)
{
    plan->is_shared = is_shared;
}

void disk_arm(enum disk_fault fault, enum disk_operation operation, long spared, long length)
{
    plan->operation = operation;
    plan->spared = spared;
    plan->length = length;
    plan->count = 0;
    plan->fault = fault;
}

bool disk_disarm(void)
{
    bool struck = plan->fault != DISK_SOUND && plan->count > plan->spared;
    plan->fault = DISK_SOUND;
    return struck;
}

static bool holds_data(const char *path)
{
    return fnmatch("*.db?(-wal|-journal)", path, FNM_EXTMATCH) == 0;
}

static const char *synced_path(const char *path)
{
    return scene_format("%s" DISK_SYNCED_SUFFIX, path);
}

static struct buf read_synced(const char *path)
{
    const char *synced = synced_path(path);
    return access(synced, F_OK) == 0 ? scene_read_bytes(synced) : (struct buf){0};
}

/* A new file is quicker: some file systems flush one that is truncated and written again. */
static void replace(const char *path, const struct buf *bytes)
{
    (void)unlink(path);
    scene_write_bytes(path, bytes->data, bytes->size);
}

static int sync_file(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info;
    (void)walk;
    if (type == FTW_F && holds_data(path)) {
        struct buf bytes = scene_read_bytes(path);
        replace(synced_path(path), &bytes);
        buf_free(&bytes);
    }
    return 0;
}

void disk_sync(void)
{
    cr_assert(nftw(plan->root, sync_file, 8, FTW_PHYS) == 0);
}

/* The file keeps its new size. A block that is lost reads as it was synced, or else as zeros. */
static void lose_some_blocks(struct buf *written, const struct buf *synced)
{
    for (size_t block = 0; block < written->size; block += BLOCK_SIZE) {
        size_t end = block + BLOCK_SIZE < written->size ? block + BLOCK_SIZE : written->size;
        size_t kept = synced->size < end ? synced->size : end;
        if (scene_random(2) == 0) {
            memset(written->data + block, 0, end - block);
            if (kept > block) {
                memcpy(written->data + block, synced->data + block, kept - block);
            }
        }
    }
}

static enum fate choose_fate(const char *path)
{
    static const enum fate fates[] = {KEEPS_ALL, LOSES_SOME, LOSES_ALL, LOSES_ALL};
    if (victims != NULL) {
        return fnmatch(victims, path, 0) == 0 ? LOSES_ALL : KEEPS_ALL;
    }
    return fates[scene_random(COUNT_OF(fates))];
}

static int lose_writes(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info;
    (void)walk;
    if (type != FTW_F || !holds_data(path)) {
        return 0;
    }
    struct buf written = scene_read_bytes(path);
    struct buf synced = read_synced(path);
    bool differs = written.size != synced.size ||
                   (synced.size > 0 && memcmp(written.data, synced.data, synced.size) != 0);
    enum fate fate = differs ? choose_fate(path) : KEEPS_ALL;
    if (fate == LOSES_SOME) {
        lose_some_blocks(&written, &synced);
        replace(path, &written);
    } else if (fate == LOSES_ALL) {
        replace(path, &synced);
    }
    if (differs && fate != LOSES_ALL) {
        replace(synced_path(path), &written);
    }
    changed_files += fate != KEEPS_ALL;
    buf_free(&written);
    buf_free(&synced);
    return 0;
}

/* SQLite rebuilds a log's index when it is first to open it, so the -shm files can stay. */
int disk_lose_power_at(const char *glob)
{
    victims = glob;
    changed_files = 0;
    cr_assert(nftw(plan->root, lose_writes, 8, FTW_PHYS) == 0);
    return changed_files;
}

int disk_lose_power(void)
{
    return disk_lose_power_at(NULL);
}
