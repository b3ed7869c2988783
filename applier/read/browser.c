#include "applier/read/browser.h"

#include "base/mem.h"
#include "message/decode.h"

#include <stdlib.h>

/* One call reads no more than this, so that publishing and dispatch get their turns. */
#define SLICE_BYTES (2 * MEBIBYTE)
#define SLICE_FRAMES 2048

/* What keeping a frame costs besides its bytes; it matters for a long run of heartbeats. */
#define KEPT_OVERHEAD (sizeof(struct kept) + sizeof(struct frame) + 32)

struct kept {
    struct frame *frame;
    struct kept *next;
};

struct browser {
    struct queue *queue;
    struct cursor cursor;
    int64_t taken_sequence; /* The last that the second cursor has had. */

    /* Always the frames that follow `taken_sequence`, with no gap. So the memory goes to what is
     * due first, and once one frame is swept so are the next, until apply has caught up. */
    struct kept *oldest;
    struct kept *newest;
    size_t kept_bytes;

    lsn_t *commits;
    size_t commit_count;
    size_t commit_capacity;
};

struct browser *browser_new(struct queue *queue, const struct queue_info *info)
{
    struct browser *browser = mem_zeroed(1, sizeof *browser);
    browser->queue = queue;
    browser->cursor = cursor_at_start(info);
    browser->taken_sequence = browser->cursor.sequence - 1;
    return browser;
}

static struct frame *pop_oldest(struct browser *browser)
{
    struct kept *kept = browser->oldest;
    struct frame *frame = kept->frame;
    browser->oldest = kept->next;
    if (browser->oldest == NULL) {
        browser->newest = NULL;
    }
    browser->kept_bytes -= frame->size + KEPT_OVERHEAD;
    free(kept);
    return frame;
}

void browser_free(struct browser *browser)
{
    if (browser == NULL) {
        return;
    }
    while (browser->oldest != NULL) {
        free(pop_oldest(browser));
    }
    free(browser->commits);
    free(browser);
}

static bool keep(struct browser *browser, struct frame *frame, size_t room)
{
    int64_t previous =
        browser->newest != NULL ? browser->newest->frame->header.sequence : browser->taken_sequence;
    size_t cost = frame->size + KEPT_OVERHEAD;
    if (frame->header.sequence != previous + 1 || browser->kept_bytes + cost > room) {
        return false;
    }
    struct kept *kept = mem_alloc(sizeof *kept);
    *kept = (struct kept){.frame = frame};
    *(browser->newest != NULL ? &browser->newest->next : &browser->oldest) = kept;
    browser->newest = kept;
    browser->kept_bytes += cost;
    return true;
}

static void note_commit(void *context, lsn_t lsn, int64_t time_us)
{
    (void)time_us;
    struct browser *browser = context;
    browser->commits = mem_grow(browser->commits, &browser->commit_capacity,
                                browser->commit_count + 1, sizeof *browser->commits);
    browser->commits[browser->commit_count++] = lsn;
}

/* The cursor moves, and so a frame is published, only once all of it has been found sound. */
static bool check_next(struct browser *browser, struct frame **frame, struct error *err)
{
    struct cursor cursor = browser->cursor;
    size_t commit_count = browser->commit_count;
    if (!cursor_next(&cursor, browser->queue, frame, err)) {
        return false;
    }
    if (*frame != NULL && !frame_each_commit(*frame, note_commit, browser, err)) {
        browser->commit_count = commit_count;
        free(*frame);
        return false;
    }
    browser->cursor = cursor;
    return true;
}

bool browser_advance(struct browser *browser, size_t room, struct browsed *browsed,
                     struct error *err)
{
    *browsed = (struct browsed){0};
    browser->commit_count = 0;
    bool ok = true;
    size_t bytes = 0;
    for (int frames = 0; frames < SLICE_FRAMES && bytes < SLICE_BYTES; frames++) {
        struct frame *frame = NULL;
        ok = check_next(browser, &frame, err);
        if (!ok || frame == NULL) {
            browsed->at_end = ok;
            break;
        }
        bytes += frame->size;
        if (!keep(browser, frame, room)) {
            browsed->frames_swept++;
            free(frame);
        }
    }
    browsed->commits = browser->commits;
    browsed->commit_count = browser->commit_count;
    return ok;
}

const struct cursor *browser_cursor(const struct browser *browser)
{
    return &browser->cursor;
}

bool browser_has(const struct browser *browser, int64_t sequence)
{
    return browser->oldest != NULL && browser->oldest->frame->header.sequence == sequence;
}

struct frame *browser_take(struct browser *browser, int64_t sequence, struct error *err)
{
    struct frame *frame = NULL;
    if (browser_has(browser, sequence)) {
        frame = pop_oldest(browser);
    } else if (!cursor_reread(browser->queue, sequence, &frame, err)) {
        return NULL;
    }
    browser->taken_sequence = sequence;
    return frame;
}
