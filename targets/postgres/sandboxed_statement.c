#include "targets/postgres/sandboxed_statement.h"

#include "base/mem.h"
#include "targets/postgres/sandbox.h"

#include <stdlib.h>

void pg_sandboxed_statement_wrap(struct pg_statement *statement, enum pg_purpose purpose,
                                 struct buf *text)
{
    size_t count = (size_t)statement->slot_count;
    const char **types = (const char **)mem_zeroed(count + 1, sizeof *types);
    for (size_t i = 0; i < count; i++) {
        struct pg_slot *slot = &statement->slots[i];
        if (purpose == PG_WRITE_SET || purpose == PG_VET_SET) {
            types[i] = slot->type == PG_INTEGER_ARRAY ? "bigint[]" : "text[]";
        } else {
            types[i] = statement->plan->columns[slot->column].target->bare_type;
            slot->type = PG_TEXT;
        }
    }
    char *inner = buf_take(text);
    buf_add_format(text, "SELECT %s FROM ", statement->returns_ctid ? "answer" : "");
    pg_sandbox_write(text, &(struct pg_sandbox_call){.role = statement->role,
                                                     .statement = inner,
                                                     .table_oid = statement->plan->layout.oid,
                                                     .asks = statement->returns_ctid,
                                                     .types = types,
                                                     .parameter_count = count});
    buf_add_text(text, ", generate_series(1, least(row_count, 2))");
    free(inner);
    free((void *)types);
}
