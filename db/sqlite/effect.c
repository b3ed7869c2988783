#include "db/sqlite/effect.h"

static void add_named(struct buf *out, const char *words, const char *name)
{
    buf_add_text(out, words);
    buf_add_quoted(out, name, '"');
}

void sqlite_effect_write(struct buf *out, const struct schema_effect *effect)
{
    switch (effect->kind) {
    case EFFECT_TABLE_CREATED:
    case EFFECT_TABLE_ALTERED:
    case EFFECT_INDEX_CREATED:
        buf_add_text(out, effect->detail);
        break;
    case EFFECT_TABLE_DROPPED:
        add_named(out, "DROP TABLE IF EXISTS ", effect->table);
        break;
    case EFFECT_INDEX_DROPPED:
        add_named(out, "DROP INDEX IF EXISTS ", effect->name);
        break;
    case EFFECT_ROWS_REPLACED:
        add_named(out, "DELETE FROM ", effect->table);
        break;
    case EFFECT_TABLE_RENAMED:
        add_named(out, "ALTER TABLE ", effect->table);
        add_named(out, " RENAME TO ", effect->new_name);
        break;
    case EFFECT_COLUMN_ADDED:
        add_named(out, "ALTER TABLE ", effect->table);
        buf_add_format(out, " ADD COLUMN %s", effect->detail);
        break;
    case EFFECT_COLUMN_DROPPED:
        add_named(out, "ALTER TABLE ", effect->table);
        add_named(out, " DROP COLUMN ", effect->name);
        break;
    case EFFECT_COLUMN_RENAMED:
        add_named(out, "ALTER TABLE ", effect->table);
        add_named(out, " RENAME COLUMN ", effect->name);
        add_named(out, " TO ", effect->new_name);
        break;
    default:
        break;
    }
}
