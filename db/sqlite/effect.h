/* The effects of a SQLite source's schema change, as SQLite's statements. No I/O.
 *
 * Such an effect's `detail` is SQL: the CREATE statement of a table or an index that is created,
 * that of a table that is altered, which means made again, or the definition of an added column. */
#ifndef DB_SQLITE_EFFECT_H
#define DB_SQLITE_EFFECT_H

#include "base/buf.h"
#include "message/schema_change.h"

/* What holds no rows travels as facts. Their name is the object's, and their parent a trigger's
 * table. The kind is one of these two, followed by "view", "trigger" or "table". */
#define SQLITE_FACT_DROP "drop "
#define SQLITE_FACT_CREATE "create " /* The value is a statement. */

/* A field of the file's header, such as user_version. */
#define SQLITE_FACT_SETTING "setting"

/* Adds one statement; nothing for an effect that has none. */
void sqlite_effect_write(struct buf *out, const struct schema_effect *effect);

#endif
