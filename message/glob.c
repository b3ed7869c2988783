#include "message/glob.h"

#include "base/mem.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* A star, or what stands for one character. */
struct element {
    bool is_star;
    unsigned char takes[(UCHAR_MAX + 1) / CHAR_BIT];
};

/* A bracket that is never closed is a plain character. */
static size_t element_size(const char *at)
{
    if (*at != '[') {
        return 1;
    }
    const char *end = at + 1 + (at[1] == '!' || at[1] == '^');
    end += *end == ']';
    while (*end != '\0' && *end != ']') {
        const char *class_end = end[0] == '[' && end[1] == ':' ? strstr(end + 2, ":]") : NULL;
        end = class_end != NULL ? class_end + 2 : end + 1;
    }
    return *end == ']' ? (size_t)(end + 1 - at) : 1;
}

bool glob_has_wildcard(const char *glob)
{
    return strpbrk(glob, "*?[") != NULL;
}

struct weight {
    int plain;
    int single;
};

static struct weight weigh(const char *glob)
{
    struct weight weight = {0};
    for (const char *at = glob; *at != '\0'; at += element_size(at)) {
        if (*at == '?' || element_size(at) > 1) {
            weight.single++;
        } else if (*at != '*') {
            weight.plain++;
        }
    }
    return weight;
}

int glob_compare(const char *a, const char *b)
{
    struct weight first = weigh(a);
    struct weight second = weigh(b);
    return first.plain != second.plain ? first.plain - second.plain : first.single - second.single;
}

/* The caller frees them. One more, which takes nothing, follows the last. */
static struct element *split(const char *glob, int flags, size_t *count)
{
    struct element *elements = mem_zeroed(strlen(glob) + 1, sizeof *elements);
    *count = 0;
    for (const char *at = glob; *at != '\0'; at += element_size(at)) {
        struct element *element = &elements[(*count)++];
        char *text = mem_format("%.*s", (int)element_size(at), at);
        element->is_star = *at == '*';
        for (unsigned c = 1; c <= UCHAR_MAX; c++) {
            if (fnmatch(text, (const char[]){(char)c, '\0'}, flags) == 0) {
                element->takes[c / CHAR_BIT] |= (unsigned char)(1U << (c % CHAR_BIT));
            }
        }
        free(text);
    }
    return elements;
}

static bool share_character(const struct element *a, const struct element *b)
{
    for (size_t i = 0; i < sizeof a->takes; i++) {
        if ((a->takes[i] & b->takes[i]) != 0) {
            return true;
        }
    }
    return false;
}

/* row[j] says whether the rest of `a` from i and the rest of `b` from j match a common text, and
 * below[j] says that for i + 1. */
bool glob_overlap(const char *a, const char *b, int flags)
{
    size_t a_count = 0;
    size_t b_count = 0;
    struct element *first = split(a, flags, &a_count);
    struct element *second = split(b, flags, &b_count);
    bool *row = mem_zeroed(b_count + 2, sizeof *row);
    bool *below = mem_zeroed(b_count + 2, sizeof *below);
    for (size_t i = a_count + 1; i-- > 0;) {
        for (size_t j = b_count + 1; j-- > 0;) {
            if (first[i].is_star || second[j].is_star) {
                row[j] = below[j] || row[j + 1];
            } else {
                row[j] = (i == a_count && j == b_count) ||
                         (below[j + 1] && share_character(&first[i], &second[j]));
            }
        }
        memcpy(below, row, (b_count + 2) * sizeof *row);
    }
    bool overlap = row[0];
    free(below);
    free(row);
    free(second);
    free(first);
    return overlap;
}
