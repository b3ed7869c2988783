#include "targets/receiver/lines.h"

#include "base/invariant.h"
#include "base/mem.h"
#include "message/json_write.h"

/* A longer transaction goes on in another line. */
#define LINE_BYTES MEBIBYTE

static bool write_line(struct lines *lines, lsn_t lsn, struct error *err)
{
    struct buf start = {0};
    json_write_line_start(&start, lsn, lines->time_us);
    buf_add_text(&start, ",\"changes\":[");
    buf_add_text(&lines->changes, "]}\n");
    struct spool *spool = &lines->spool;
    bool ok = (spool->file != NULL || spool_create(spool, lines->folder, lines->queue, err)) &&
              spool_write(spool, start.data, start.size, err) &&
              spool_write(spool, lines->changes.data, lines->changes.size, err);
    lines->changes.size = 0;
    buf_free(&start);
    return ok;
}

bool lines_begin(struct lines *lines, lsn_t lsn, int64_t time_us, struct error *err)
{
    INVARIANT(lsn >= lines->lsn);
    if (lsn == lines->lsn) {
        return true;
    }
    bool ok = lines_end(lines, err);
    lines->lsn = lsn;
    lines->time_us = time_us;
    return ok;
}

bool lines_add(struct lines *lines, const char *change, size_t size, struct error *err)
{
    INVARIANT(lines->lsn > lines->last_lsn);
    if (lines->changes.size > 0 && lines->changes.size + size > LINE_BYTES &&
        !write_line(lines, LSN_NONE, err)) {
        return false;
    }
    if (lines->changes.size > 0) {
        buf_add_char(&lines->changes, ',');
    }
    buf_add(&lines->changes, change, size);
    return true;
}

bool lines_end(struct lines *lines, struct error *err)
{
    if (lines->changes.size == 0) {
        return true;
    }
    lines->first_lsn = lines->first_lsn != LSN_NONE ? lines->first_lsn : lines->lsn;
    lines->last_lsn = lines->lsn;
    return write_line(lines, lines->lsn, err);
}

void lines_free(struct lines *lines)
{
    spool_close(&lines->spool);
    buf_free(&lines->changes);
    *lines = (struct lines){0};
}
