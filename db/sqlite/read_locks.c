#include "db/sqlite/read_locks.h"

#include "base/clock.h"
#include "base/mem.h"

#include <stdlib.h>

#define LONGEST_HOLD_US (4 * US_PER_SECOND)
#define STEPS_PER_LOOK 200
#define HEADER_REREADS 4 /* SQLite makes as many without a pause. */

/* Of the WAL index: its locks, and the 32-bit words of its first region. */
enum {
    WRITE_LOCK = 0,
    FIRST_READ_LOCK = 3,
    READ_LOCK_COUNT = 5,
    REGION_BYTES = 32768,
    WORD_LAST_FRAME = 4,
    WORD_CHECKPOINTED = 24,
    WORD_FIRST_MARK = 25,
};

struct read_locks {
    sqlite3_io_methods methods; /* First, so that the file leads here. */
    const sqlite3_io_methods *original;
    sqlite3 *handle;
    sqlite3_file *file;
    unsigned held;
    unsigned shared; /* With readers, so that no newcomer can take one over when they leave. */
    unsigned lent;   /* Those that our own connection was told it has. */
    unsigned own;    /* Those that it really has. */
    int rereads;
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
        } else if ((locks->shared & mask_of(lock, 1)) != 0) {
            set_lock(locks, lock, SQLITE_SHM_UNLOCK | SQLITE_SHM_SHARED);
        }
    }
    locks->held = 0;
    locks->shared = 0;
}

/* A reader that catches a writer changing the index's header takes the write lock, to see whether
 * the header is damaged. If it is refused, it just reads the header again. */
static bool should_reread_header(struct read_locks *locks, int lock)
{
    bool is_reader = lock == WRITE_LOCK && (locks->own | locks->lent) == 0;
    if (is_reader && locks->rereads < HEADER_REREADS) {
        locks->rereads++;
        return true;
    }
    locks->rereads = lock >= FIRST_READ_LOCK ? 0 : locks->rereads;
    return false;
}

/* Our own transaction needs a read lock too, and is lent one of those that we hold. */
static int lock_for_connection(sqlite3_file *file, int first, int count, int flags)
{
    struct read_locks *locks = (struct read_locks *)file->pMethods;
    unsigned mask = mask_of(first, count);
    if ((flags & SQLITE_SHM_UNLOCK) != 0) {
        bool is_lent = (locks->lent & mask) != 0;
        locks->lent &= ~mask;
        locks->own &= ~mask;
        return is_lent ? SQLITE_OK : locks->original->xShmLock(file, first, count, flags);
    }
    if ((locks->held & mask) == mask) {
        locks->lent |= mask;
        return SQLITE_OK;
    }
    if (((locks->held | locks->shared) & mask) != 0 || should_reread_header(locks, first)) {
        return SQLITE_BUSY;
    }
    int result = locks->original->xShmLock(file, first, count, flags);
    locks->own |= result == SQLITE_OK ? mask : 0;
    return result;
}

static int give_back_if_late(void *context)
{
    struct read_locks *locks = context;
    if (locks->held != 0 && clock_monotonic_us() >= locks->until_us &&
        sqlite3_txn_state(locks->handle, "main") == SQLITE_TXN_WRITE) {
        read_locks_give_back(locks);
    }
    return 0;
}

static int close_file(sqlite3_file *file)
{
    struct read_locks *locks = (struct read_locks *)file->pMethods;
    file->pMethods = locks->original;
    free(locks);
    return file->pMethods->xClose(file);
}

struct read_locks *read_locks_new(sqlite3 *handle)
{
    struct read_locks *locks = mem_zeroed(1, sizeof *locks);
    sqlite3_file_control(handle, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&locks->file);
    locks->handle = handle;
    locks->original = locks->file->pMethods;
    locks->methods = *locks->original;
    locks->methods.xShmLock = lock_for_connection;
    locks->methods.xClose = close_file;
    locks->file->pMethods = &locks->methods;
    sqlite3_progress_handler(handle, STEPS_PER_LOOK, give_back_if_late, locks);
    return locks;
}

/* Takes those that are free, and shares the rest. False if another is just moving one's mark. */
static bool take_locks(struct read_locks *locks)
{
    for (int lock = FIRST_READ_LOCK; lock < FIRST_READ_LOCK + READ_LOCK_COUNT; lock++) {
        if (set_lock(locks, lock, SQLITE_SHM_LOCK | SQLITE_SHM_EXCLUSIVE)) {
            locks->held |= mask_of(lock, 1);
        } else if (set_lock(locks, lock, SQLITE_SHM_LOCK | SQLITE_SHM_SHARED)) {
            locks->shared |= mask_of(lock, 1);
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

/* Newcomers would share an old reader's lock unless there is a current one to wait for. */
static bool shares_only_old_locks(const struct read_locks *locks)
{
    unsigned current = find_current_locks(locks);
    return current != 0 && (current & locks->shared) == 0;
}

bool read_locks_try(struct read_locks *locks, bool passes_old_readers)
{
    if (!take_locks(locks) ||
        (locks->shared != 0 && !(passes_old_readers && shares_only_old_locks(locks)))) {
        read_locks_give_back(locks);
        return false;
    }
    locks->until_us = clock_monotonic_us() + LONGEST_HOLD_US;
    return true;
}
