#include "ops/common/document.h"

#include "base/mem.h"
#include "base/timestamp.h"
#include "db/url.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

json_t *document_lsn(lsn_t lsn)
{
    return json_sprintf("%" PRI_LSN, lsn);
}

json_t *document_text(const char *text)
{
    json_t *value = text != NULL ? json_string(text) : json_null();
    if (value != NULL) {
        return value;
    }
    char *ascii = mem_strdup(text);
    for (char *c = ascii; *c != '\0'; c++) {
        if ((unsigned char)*c > 0x7f) {
            *c = '?';
        }
    }
    value = json_string(ascii);
    free(ascii);
    return value;
}

json_t *document_url(const char *stored)
{
    char *shown = stored != NULL ? url_redact(stored) : NULL;
    json_t *document = document_text(shown);
    free(shown);
    return document;
}

json_t *document_time(int64_t time_us)
{
    struct timestamp_text time = timestamp_iso(time_us);
    return time_us != 0 ? json_string(time.text) : json_null();
}

json_t *document_seconds(double seconds)
{
    return json_real(round(seconds * 1000) / 1000);
}

void document_print(json_t *document, bool indented)
{
    size_t layout = indented ? JSON_INDENT(2) : JSON_COMPACT;
    /* A failed write stays on the stream, for whoever flushes it. */
    (void)json_dumpf(document, stdout, layout | JSON_REAL_PRECISION(15));
    (void)putchar('\n');
    json_decref(document);
}
