#include "cli/invocation.h"

#include "base/mem.h"
#include "base/text.h"
#include "db/stall.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_SECONDS = INT_MAX / 1000
};

void invocation_free(struct invocation *call)
{
    control_free(call->control);
    free(call->operands);
    free(call->options);
}

void invocation_pass_exit_code(struct invocation *call, int code)
{
    call->exit_code = code;
}

size_t invocation_operand_count(const struct invocation *call)
{
    return call->operand_count;
}

const char *const *invocation_operands(const struct invocation *call)
{
    return call->operands;
}

const char *invocation_operand(const struct invocation *call, size_t index)
{
    return index < call->operand_count ? call->operands[index] : NULL;
}

const char *invocation_option(const struct invocation *call, const char *name)
{
    for (size_t i = 0; i < call->option_count; i++) {
        if (text_equal(call->options[i].name, name)) {
            return call->options[i].value;
        }
    }
    return NULL;
}

bool invocation_flag(const struct invocation *call, const char *name)
{
    return invocation_option(call, name) != NULL;
}

bool invocation_lsn(const struct invocation *call, const char *name, lsn_t *lsn, struct error *err)
{
    const char *text = invocation_option(call, name);
    if (!text || lsn_parse(text, strlen(text), lsn)) {
        return true;
    }
    error_record(err, ERROR_INPUT, "--%s: \"%s\" is not an LSN", name, text);
    return error_hint(err, "give a number from 1 to %" PRI_LSN ", or the form 16/B374D848",
                      LSN_MAX);
}

bool invocation_seconds(const struct invocation *call, const char *name, int *ms, struct error *err)
{
    const char *text = invocation_option(call, name);
    if (!text) {
        return true;
    }
    char *end = NULL;
    double seconds = strtod(text, &end);
    /* strtod alone would also take signs, hexadecimal and "nan". */
    if (*end != '\0' || text[strspn(text, "0123456789.")] != '\0' || seconds > LONGEST_SECONDS) {
        error_record(err, ERROR_INPUT, "--%s: \"%s\" is not a number of seconds from 0 to %d", name,
                     text, LONGEST_SECONDS);
        return error_hint(err, "write it like 30 or 0.5, with no unit");
    }
    *ms = (int)lround(seconds * 1000);
    if (text_equal(name, "timeout")) {
        stall_set_limit(*ms);
    }
    return true;
}

bool invocation_tables(const struct invocation *call, struct arena *arena,
                       struct table_list *tables, struct error *err)
{
    const char *text = invocation_option(call, "tables");
    return text == NULL || table_list_parse(text, arena, tables, err) ||
           error_wrap(err, "--tables");
}

char *invocation_read_file(const char *path, size_t limit, size_t *size, struct error *err)
{
    char *text = mem_alloc(limit + 1);
    FILE *file = text_equal(path, "-") ? stdin : fopen(path, "re");
    *size = file != NULL ? fread(text, 1, limit + 1, file) : 0;
    if (file == NULL || ferror(file)) {
        error_record_errno(err, "cannot read it");
        err->kind = ERROR_INPUT;
        free(text);
        text = NULL;
    }
    if (file != NULL && file != stdin) {
        (void)fclose(file);
    }
    return text;
}

const char *invocation_control_url(const struct invocation *call)
{
    const char *url = invocation_option(call, "control");
    if (!url) {
        url = getenv("LOCKSTEP_CONTROL");
    }
    return url && *url ? url : "lockstep.db";
}

struct control *invocation_control(struct invocation *call, enum control_mode mode,
                                   struct error *err)
{
    if (!call->control) {
        call->control = control_open(invocation_control_url(call), mode, err);
    }
    return call->control;
}
