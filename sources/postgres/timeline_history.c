#include "sources/postgres/timeline_history.h"

#include "base/text.h"

#include <string.h>

#define BLANKS " \t\r"

struct entry {
    int64_t timeline;
    lsn_t lsn;
};

/* What follows the LSN is the reason, for people. */
static bool parse_entry(const char *line, struct entry *entry)
{
    size_t timeline_size = strcspn(line, BLANKS "\n");
    const char *lsn = line + timeline_size + strspn(line + timeline_size, BLANKS);
    size_t lsn_size = strcspn(lsn, BLANKS "\n");
    return text_to_int64(line, timeline_size, &entry->timeline) &&
           memchr(lsn, '/', lsn_size) != NULL && lsn_parse(lsn, lsn_size, &entry->lsn);
}

bool timeline_history_find(const char *text, int64_t timeline, lsn_t *fork_lsn, struct error *err)
{
    struct entry last = {0};
    *fork_lsn = LSN_NONE;
    for (size_t number = 1; *text != '\0'; number++) {
        const char *line = text + strspn(text, BLANKS);
        text = line + strcspn(line, "\n");
        text += *text == '\n';
        if (*line == '#' || *line == '\n' || *line == '\0') {
            continue;
        }
        struct entry entry;
        if (!parse_entry(line, &entry) || entry.timeline <= last.timeline) {
            return error_set(err, ERROR_FAILED, "line %zu of the timeline history is malformed",
                             number);
        }
        /* A recovery may stop before its timeline's own fork, and then shares only that much. */
        if (entry.timeline == timeline || entry.lsn < *fork_lsn) {
            *fork_lsn = entry.lsn;
        }
        last = entry;
    }
    return true;
}
