#include "applier/common/lsn_marks.h"

#include "base/mem.h"

#include <stdlib.h>

#define MARKS_CAPACITY 8192

void lsn_marks_free(struct lsn_marks *marks)
{
    free(marks->items);
    *marks = (struct lsn_marks){0};
}

/* Leaves at most half the room in use. No value moves by more than 1/4096 of their spread. */
static void make_room(struct lsn_marks *marks)
{
    struct mark *items = marks->items;
    size_t kept = 0;
    int64_t tolerance = 0;
    if (marks->end - marks->first > MARKS_CAPACITY / 2) {
        int64_t spread = items[marks->end - 1].value - items[marks->first].value;
        tolerance = spread / (MARKS_CAPACITY / 2);
    }
    for (size_t i = marks->first; i < marks->end; i++) {
        int64_t start = items[i].value;
        while (i + 1 < marks->end && items[i + 1].value - start <= tolerance) {
            i++;
        }
        items[kept++] = items[i];
    }
    marks->first = 0;
    marks->end = kept;
}

void lsn_marks_add(struct lsn_marks *marks, lsn_t lsn, int64_t value)
{
    if (marks->items == NULL) {
        marks->items = mem_zeroed(MARKS_CAPACITY, sizeof *marks->items);
    }
    if (marks->end == MARKS_CAPACITY) {
        make_room(marks);
    }
    marks->items[marks->end++] = (struct mark){lsn, value};
}

int64_t lsn_marks_find(const struct lsn_marks *marks, lsn_t lsn, int64_t otherwise)
{
    size_t low = marks->first;
    size_t high = marks->end;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (marks->items[middle].lsn < lsn) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < marks->end ? marks->items[low].value : otherwise;
}

int64_t lsn_marks_forget(struct lsn_marks *marks, lsn_t lsn, int64_t otherwise)
{
    while (marks->first < marks->end && marks->items[marks->first].lsn <= lsn) {
        otherwise = marks->items[marks->first++].value;
    }
    if (marks->first == marks->end) {
        marks->first = marks->end = 0;
    }
    return otherwise;
}
