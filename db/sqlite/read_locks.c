#include "db/sqlite/read_locks.h"

#include "base/clock.h"
#include "base/mem.h"

#include <stdlib.h>

#define LONGEST_HOLD_US (4 * US_PER_SECOND)
#define STEPS_PER_LOOK 200

/* Of the WAL index: its locks, and the 32-bit words of its first region. */
enum {
    FIRST_READ_LOCK = 3,
    READ_LOCK_COUNT = 5,
    REGION_BYTES = 32768,
    WORD_LAST_FRAME = 4,
    WORD_CHECKPOINTED = 24,
    WORD_FIRST_MARK = 25,
};

struct read_locks {
    sqlite3_io_methods methods; /* First, so that the file leads here while it has them. */
    const sqlite3_io_methods *original;
    sqlite3 *handle;
    sqlite3_file *file;
    unsigned held;
    unsigned lent; /* Those that our own connection was told it has. */
    int64_t until_us;
};

static unsigned mask_of(int first, int count)
{
    return ((1U << count) - 1) << first;
}

static bool set_lock(const struct read_locks *locks, int lock, int flags)
{
    return locks->original->xShmLock(locks->file, lock, 1, flags) == SQLITE_OK;
}

/* A writer can do without its read lock: the write lock keeps the WAL from being started anew, and
 * a checkpoint copies nothing that the writer does not already see. */
void read_locks_give_back(struct read_locks *locks)
{
    for (int lock = FIRST_READ_LOCK; lock < FIRST_READ_LOCK + READ_LOCK_COUNT; lock++) {
        if ((locks->held & mask_of(lock, 1)) != 0) {
            set_lock(locks, lock, SQLITE_SHM_UNLOCK | SQLITE_SHM_EXCLUSIVE);
        }
    }
    locks->held = 0;
}

/* Our own transaction needs a read lock too, and is lent one of those that we hold. */
static int lend_lock(sqlite3_file *file, int first, int count, int flags)
{
    struct read_locks *locks = (struct read_locks *)file->pMethods;
    unsigned mask = mask_of(first, count);
    if ((flags & SQLITE_SHM_UNLOCK) != 0 && (locks->lent & mask) != 0) {
        locks->lent &= ~mask;
        return SQLITE_OK;
    }
    if ((locks->held & mask) == 0) {
        return locks->original->xShmLock(file, first, count, flags);
    }
    if ((locks->held & mask) != mask) {
        return SQLITE_BUSY;
    }
    locks->lent |= mask;
    return SQLITE_OK;
}

static int give_back_if_late(void *context)
{
    struct read_locks *locks = context;
    if (clock_monotonic_us() >= locks->until_us &&
        sqlite3_txn_state(locks->handle, "main") == SQLITE_TXN_WRITE) {
        read_locks_give_back(locks);
    }
    return 0;
}

/* Takes those that are free. False if another connection is just moving one's mark. */
static bool take_free_locks(struct read_locks *locks)
{
    for (int lock = FIRST_READ_LOCK; lock < FIRST_READ_LOCK + READ_LOCK_COUNT; lock++) {
        if (set_lock(locks, lock, SQLITE_SHM_LOCK | SQLITE_SHM_EXCLUSIVE)) {
            locks->held |= mask_of(lock, 1);
        } else if (set_lock(locks, lock, SQLITE_SHM_LOCK | SQLITE_SHM_SHARED)) {
            set_lock(locks, lock, SQLITE_SHM_UNLOCK | SQLITE_SHM_SHARED);
        } else {
            return false;
        }
    }
    return true;
}

/* The locks whose holders see the last commit. The first is for those who need no WAL for that. */
static unsigned find_current_locks(const struct read_locks *locks)
{
    void volatile *region = NULL;
    if (locks->original->xShmMap(locks->file, 0, REGION_BYTES, 0, &region) != SQLITE_OK ||
        region == NULL) {
        return 0;
    }
    const volatile uint32_t *words = region;
    uint32_t last_frame = words[WORD_LAST_FRAME];
    unsigned current = 0;
    for (int i = 0; i < READ_LOCK_COUNT; i++) {
        if (words[i == 0 ? WORD_CHECKPOINTED : WORD_FIRST_MARK + i] == last_frame) {
            current |= mask_of(FIRST_READ_LOCK + i, 1);
        }
    }
    return current;
}

/* A reader that has missed a commit can no longer write anyway, so it may keep its lock. Newcomers
 * would share that one unless there is a current one to wait for. */
static bool holds_enough(const struct read_locks *locks)
{
    unsigned current = find_current_locks(locks);
    return locks->held == mask_of(FIRST_READ_LOCK, READ_LOCK_COUNT) ||
           (current != 0 && (current & ~locks->held) == 0);
}

struct read_locks *read_locks_try(sqlite3 *handle)
{
    struct read_locks *locks = mem_zeroed(1, sizeof *locks);
    sqlite3_file_control(handle, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&locks->file);
    locks->handle = handle;
    locks->original = locks->file->pMethods;
    if (!take_free_locks(locks) || !holds_enough(locks)) {
        read_locks_give_back(locks);
        free(locks);
        return NULL;
    }
    locks->methods = *locks->original;
    locks->methods.xShmLock = lend_lock;
    locks->file->pMethods = &locks->methods;
    locks->until_us = clock_monotonic_us() + LONGEST_HOLD_US;
    sqlite3_progress_handler(handle, STEPS_PER_LOOK, give_back_if_late, locks);
    return locks;
}

void read_locks_release(struct read_locks *locks)
{
    if (locks != NULL) {
        sqlite3_progress_handler(locks->handle, 0, NULL, NULL);
        read_locks_give_back(locks);
        locks->file->pMethods = locks->original;
        free(locks);
    }
}
