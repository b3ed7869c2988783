#include "input/debezium/finished.h"

#include "base/text.h"

#include <string.h>

static size_t find_origin(const struct finished *finished, uint64_t origin)
{
    size_t i = 0;
    while (i < finished->origin_count && finished->highest[i].origin != origin) {
        i++;
    }
    return i;
}

bool finished_has(const struct finished *finished, struct transaction_id id, lsn_t commit_lsn)
{
    if (id.origin == ORIGIN_POSTGRES) {
        return commit_lsn <= finished->lsn;
    }
    size_t i = find_origin(finished, id.origin);
    return i < finished->origin_count && id.number <= finished->highest[i].number;
}

bool finished_add(struct finished *finished, struct transaction_id id, lsn_t lsn, int64_t time_us,
                  struct error *err)
{
    finished->lsn = lsn_max(finished->lsn, lsn);
    finished->time_us = time_us > finished->time_us ? time_us : finished->time_us;
    if (id.origin == ORIGIN_POSTGRES || finished_has(finished, id, lsn)) {
        return true;
    }
    size_t i = find_origin(finished, id.origin);
    if (i == FINISHED_MAX_ORIGINS) {
        return error_set(err, ERROR_INPUT, "the GTIDs name more than the limit of %d servers",
                         FINISHED_MAX_ORIGINS);
    }
    finished->origin_count += i == finished->origin_count;
    finished->highest[i] = id;
    return true;
}

void finished_write(const struct finished *finished, struct buf *out)
{
    buf_add_format(out, "%" PRId64, finished->time_us);
    for (size_t i = 0; i < finished->origin_count; i++) {
        buf_add_format(out, " %" PRId64 " %" PRId64, (int64_t)finished->highest[i].origin,
                       finished->highest[i].number);
    }
}

static bool take_number(const char **text, int64_t *number)
{
    size_t size = strcspn(*text, " ");
    bool ok = text_to_int64(*text, size, number);
    *text += size + ((*text)[size] == ' ');
    return ok;
}

bool finished_read(const char *text, struct finished *finished)
{
    bool ok = take_number(&text, &finished->time_us);
    while (ok && *text != '\0') {
        int64_t origin = 0;
        int64_t number = 0;
        ok = finished->origin_count < FINISHED_MAX_ORIGINS && take_number(&text, &origin) &&
             take_number(&text, &number);
        if (ok) {
            finished->highest[finished->origin_count++] =
                (struct transaction_id){(uint64_t)origin, number};
        }
    }
    return ok;
}
