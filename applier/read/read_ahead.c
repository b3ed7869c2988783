#include "applier/read/read_ahead.h"

#include "applier/common/lsn_marks.h"
#include "base/invariant.h"
#include "base/mem.h"
#include "message/decode.h"

#include <stdlib.h>

/* One call reads no more than this, so that publishing and dispatch get their turns. */
#define SLICE_BYTES (2 * MEBIBYTE)
#define SLICE_FRAMES 2048

/* What keeping a frame costs besides its bytes; it matters for a long run of heartbeats. */
#define KEPT_OVERHEAD (sizeof(struct kept) + sizeof(struct frame) + 32)

/* The part of its room that it fills with frames. Keeping one saves only reading it again, which
 * matters when it is due at once, and a backlog would fill all that it was given. */
#define KEPT_SHARE 32

struct kept {
    struct frame *frame;
    struct kept *next;
};

struct read_ahead {
    struct queue *queue;
    struct cursor cursor;
    int64_t taken_sequence; /* The last that the second cursor has had. */

    /* Always the frames that follow `taken_sequence`, with no gap. So the memory goes to what is
     * due first, and once one frame is swept so are the next, until apply has caught up. */
    struct kept *oldest;
    struct kept *newest;
    size_t kept_bytes;

    struct lsn_marks ends; /* For each LSN, the last frame that nothing above it needs. */
    int64_t released_sequence;

    lsn_t *commits;
    size_t commit_count;
    size_t commit_capacity;
};

struct read_ahead *read_ahead_new(struct queue *queue, const struct queue_info *info)
{
    struct read_ahead *read_ahead = mem_zeroed(1, sizeof *read_ahead);
    read_ahead->queue = queue;
    read_ahead_restart(read_ahead, info);
    return read_ahead;
}

void read_ahead_restart(struct read_ahead *read_ahead, const struct queue_info *info)
{
    INVARIANT(read_ahead->oldest == NULL);
    read_ahead->cursor = cursor_at_start(info);
    read_ahead->taken_sequence = read_ahead->released_sequence = read_ahead->cursor.sequence - 1;
}

static struct frame *pop_oldest(struct read_ahead *read_ahead)
{
    struct kept *kept = read_ahead->oldest;
    struct frame *frame = kept->frame;
    read_ahead->oldest = kept->next;
    if (read_ahead->oldest == NULL) {
        read_ahead->newest = NULL;
    }
    read_ahead->kept_bytes -= frame->size + KEPT_OVERHEAD;
    free(kept);
    return frame;
}

void read_ahead_free(struct read_ahead *read_ahead)
{
    if (read_ahead == NULL) {
        return;
    }
    while (read_ahead->oldest != NULL) {
        free(pop_oldest(read_ahead));
    }
    lsn_marks_free(&read_ahead->ends);
    free(read_ahead->commits);
    free(read_ahead);
}

static bool keep(struct read_ahead *read_ahead, struct frame *frame, size_t room)
{
    int64_t previous = read_ahead->newest != NULL ? read_ahead->newest->frame->header.sequence
                                                  : read_ahead->taken_sequence;
    size_t cost = frame->size + KEPT_OVERHEAD;
    if (frame->header.sequence != previous + 1 || read_ahead->kept_bytes + cost > room) {
        return false;
    }
    struct kept *kept = mem_alloc(sizeof *kept);
    *kept = (struct kept){.frame = frame};
    *(read_ahead->newest != NULL ? &read_ahead->newest->next : &read_ahead->oldest) = kept;
    read_ahead->newest = kept;
    read_ahead->kept_bytes += cost;
    return true;
}

static void note_commit(void *context, lsn_t lsn, int64_t time_us)
{
    (void)time_us;
    struct read_ahead *read_ahead = context;
    read_ahead->commits = mem_grow(read_ahead->commits, &read_ahead->commit_capacity,
                                   read_ahead->commit_count + 1, sizeof *read_ahead->commits);
    read_ahead->commits[read_ahead->commit_count++] = lsn;
}

static void note_end(struct read_ahead *read_ahead, const struct frame *frame)
{
    if (frame == NULL || frame->header.kind == FRAME_MIDDLE) {
        return;
    }
    /* What came before a span's first frame may be a void span, which no LSN will account for. */
    const struct frame_header *header = &frame->header;
    lsn_marks_add(&read_ahead->ends, header->through_lsn,
                  header->kind == FRAME_FIRST ? header->sequence - 1 : header->sequence);
}

/* The cursor moves, and so a frame is published, only once all of it has been found sound. */
static bool check_next(struct read_ahead *read_ahead, struct frame **frame, struct error *err)
{
    struct cursor cursor = read_ahead->cursor;
    size_t commit_count = read_ahead->commit_count;
    if (!cursor_next(&cursor, read_ahead->queue, frame, err)) {
        return false;
    }
    if (*frame != NULL && !frame_each_commit(*frame, note_commit, read_ahead, err)) {
        read_ahead->commit_count = commit_count;
        free(*frame);
        return false;
    }
    read_ahead->cursor = cursor;
    note_end(read_ahead, *frame);
    return true;
}

bool read_ahead_advance(struct read_ahead *read_ahead, size_t room, struct browsed *browsed,
                        struct error *err)
{
    *browsed = (struct browsed){0};
    read_ahead->commit_count = 0;
    bool ok = true;
    size_t bytes = 0;
    for (int frames = 0; frames < SLICE_FRAMES && bytes < SLICE_BYTES; frames++) {
        struct frame *frame = NULL;
        ok = check_next(read_ahead, &frame, err);
        if (!ok || frame == NULL) {
            browsed->at_end = ok;
            break;
        }
        bytes += frame->size;
        if (!keep(read_ahead, frame, room / KEPT_SHARE)) {
            browsed->frames_swept++;
            free(frame);
        }
    }
    browsed->commits = read_ahead->commits;
    browsed->commit_count = read_ahead->commit_count;
    return ok;
}

const struct cursor *read_ahead_cursor(const struct read_ahead *read_ahead)
{
    return &read_ahead->cursor;
}

bool read_ahead_has(const struct read_ahead *read_ahead, int64_t sequence)
{
    return read_ahead->oldest != NULL && read_ahead->oldest->frame->header.sequence == sequence;
}

bool read_ahead_take(struct read_ahead *read_ahead, int64_t sequence, struct frame **frame,
                     struct error *err)
{
    *frame = NULL;
    if (read_ahead_has(read_ahead, sequence)) {
        *frame = pop_oldest(read_ahead);
    } else if (sequence < read_ahead->cursor.sequence) {
        if (!cursor_reread(read_ahead->queue, sequence, frame, err)) {
            return false;
        }
    } else if (cursor_next(&read_ahead->cursor, read_ahead->queue, frame, err)) {
        note_end(read_ahead, *frame);
    } else {
        return false;
    }
    read_ahead->taken_sequence = *frame != NULL ? sequence : read_ahead->taken_sequence;
    return true;
}

int64_t read_ahead_release(struct read_ahead *read_ahead, lsn_t lsn)
{
    read_ahead->released_sequence =
        lsn_marks_forget(&read_ahead->ends, lsn, read_ahead->released_sequence);
    return read_ahead->released_sequence;
}
