#include "sources/sqlite/drift.h"

#include "base/text.h"
#include "sources/sqlite/changelog.h"
#include "sources/sqlite/shape.h"
#include "sources/sqlite/triggers.h"

#include <string.h>

static void describe_index(const struct relation_index *index, struct buf *out)
{
    buf_add_char(out, '<');
    for (size_t i = 0; i < index->term_count; i++) {
        buf_add_format(out, "%s %s,", index->terms[i].text, index->terms[i].collation);
    }
    buf_add_format(out, "%s>", index->where != NULL ? index->where : "");
}

const char *drift_describe_indexes(const struct relation *relation, struct arena *arena)
{
    struct buf text = {0};
    for (size_t i = 0; i < relation->unique_count; i++) {
        describe_index(&relation->uniques[i], &text);
    }
    const char *result = arena_strdup(arena, buf_text(&text));
    buf_free(&text);
    return result;
}

/* A checksum (FNV-1a), as the statements of a wide table run to hundreds of kilobytes. */
bool drift_describe_triggers(struct sqlite_source *sqlite, const char *stem, struct arena *arena,
                             const char **text, struct error *err)
{
    struct sql_rows *rows = sqlite_source_query(
        sqlite, "SELECT sql FROM sqlite_schema WHERE name GLOB '@' || $1 || '*' ORDER BY name",
        SQL_ARGS(sql_text(stem)), err);
    if (rows == NULL) {
        return false;
    }
    uint64_t sum = UINT64_C(0xCBF29CE484222325);
    while (sql_rows_next(rows)) {
        for (const char *c = sql_rows_text(rows, 0); *c != '\0'; c++) {
            sum = (sum ^ (unsigned char)*c) * UINT64_C(0x100000001B3);
        }
    }
    *text = arena_format(arena, "%016" PRIx64, sum);
    sql_rows_free(rows);
    return true;
}

/* ADD COLUMN puts text in at one place and touches nothing else. */
static bool only_gained_text(const char *was, const char *now)
{
    size_t same = 0;
    while (was[same] != '\0' && was[same] == now[same]) {
        same++;
    }
    return strlen(now) > strlen(was) && now[same] == ',' &&
           text_equal(was + same, now + same + strlen(now) - strlen(was));
}

static bool has_new_index(const struct tracked *tracked, const struct relation *relation)
{
    struct buf text = {0};
    bool found = false;
    for (size_t i = 0; !found && i < relation->unique_count; i++) {
        text.size = 0;
        describe_index(&relation->uniques[i], &text);
        found = strstr(tracked->indexes, buf_text(&text)) == NULL;
    }
    buf_free(&text);
    return found;
}

bool drift_find_sound_lsn(struct sqlite_source *sqlite, lsn_t known, lsn_t *sound_lsn,
                          struct error *err)
{
    return sqlite_source_query_int(sqlite,
                                   "SELECT max($1, (SELECT ifnull(max(lsn), 0) FROM @slots),"
                                   " (SELECT ifnull(max(lsn), 0) FROM @cuts))",
                                   SQL_ARGS(sql_int(known)), sound_lsn, err);
}

bool drift_is_written(struct sqlite_source *sqlite, const struct tracked *tracked, lsn_t sound_lsn,
                      bool *is_written, struct error *err)
{
    int64_t written = 0;
    bool ok = sqlite_source_query_int(
        sqlite, "SELECT 1 FROM @log WHERE shape = $1 AND seq > $2 LIMIT 1",
        SQL_ARGS(sql_int(tracked->shape), sql_int(changelog_seq(sound_lsn))), &written, err);
    *is_written = written != 0;
    return ok;
}

/* A gap in the triggers is a loss if the table may have been written to since it opened. */
static bool judge_gap(struct sqlite_source *sqlite, const struct tracked *tracked, lsn_t sound_lsn,
                      const char *loss, struct drift *drift, struct error *err)
{
    bool is_written = false;
    bool ok = drift_is_written(sqlite, tracked, sound_lsn, &is_written, err);
    if (is_written) {
        drift->loss = loss;
    }
    return ok;
}

static bool judge_indexes(struct sqlite_source *sqlite, const struct tracked *tracked,
                          lsn_t sound_lsn, struct drift *drift, struct error *err)
{
    return !has_new_index(tracked, &drift->relation) ||
           judge_gap(sqlite, tracked, sound_lsn,
                     "it was written to while it gained a unique index, through which REPLACE"
                     " could delete a row without logging it",
                     drift, err);
}

static bool any_row(struct sqlite_source *sqlite, const struct drift *drift, const char *also,
                    bool *found, struct error *err)
{
    struct buf text = {0};
    buf_add_format(&text, "SELECT 1 FROM main.%s WHERE ", drift->relation.quoted);
    triggers_write_unlogged(&drift->relation, drift->known_columns, &text);
    buf_add_format(&text, " AND (%s) LIMIT 1", also);
    bool ok = sql_query_bool(sqlite->db, buf_text(&text), NULL, found, err);
    buf_free(&text);
    return ok;
}

/* An update can bring the values across only to a row that the old columns single out. */
static bool judge_new_columns(struct sqlite_source *sqlite, const struct tracked *tracked,
                              struct arena *arena, struct drift *drift, struct error *err)
{
    struct shape shape;
    if (!shape_read(sqlite, tracked->shape, arena, &shape, err)) {
        return false;
    }
    drift->known_columns = shape.table.column_count;
    const char *keyless = NULL;
    for (size_t i = 0; i < drift->relation.column_count; i++) {
        if (drift->relation.columns[i].key_position != 0) {
            keyless = arena_format(arena, "%s OR %s IS NULL", keyless != NULL ? keyless : "0",
                                   drift->relation.columns[i].quoted);
        }
    }
    bool lost = false;
    if (!any_row(sqlite, drift, "1", &drift->needs_backfill, err) ||
        (drift->needs_backfill && !any_row(sqlite, drift, keyless ? keyless : "1", &lost, err))) {
        return false;
    }
    if (lost) {
        drift->loss = "a new column was written to before it was logged, in rows that have no key";
    }
    return true;
}

/* SQLite runs the newest trigger first. Ours should be: RAISE(IGNORE) skips those that follow. */
static bool judge_order(struct sqlite_source *sqlite, const struct tracked *tracked,
                        lsn_t sound_lsn, struct drift *drift, struct error *err)
{
    struct sql_rows *rows = sqlite_source_query(
        sqlite,
        "SELECT count(*), max(sql LIKE '%after%raise%ignore%' OR sql LIKE '%after%raise%fail%')"
        " FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = $1 COLLATE NOCASE"
        " AND name NOT GLOB 'lockstep_*' AND rowid > (SELECT min(rowid) FROM sqlite_schema"
        " WHERE type = 'trigger' AND name GLOB '@' || $2 || '*')",
        SQL_ARGS(sql_text(tracked->name), sql_text(tracked->stem)), err);
    if (rows == NULL) {
        return false;
    }
    sql_rows_next(rows);
    drift->stale = sql_rows_int(rows, 0) > 0;
    bool can_skip_ours = sql_rows_int(rows, 1) != 0;
    sql_rows_free(rows);
    return !can_skip_ours ||
           judge_gap(sqlite, tracked, sound_lsn,
                     "it was written to while it gained a trigger whose RAISE could skip the log",
                     drift, err);
}

bool drift_judge_gaps(struct sqlite_source *sqlite, const struct tracked *tracked, lsn_t sound_lsn,
                      struct arena *arena, struct drift *drift, struct error *err)
{
    bool ok = judge_order(sqlite, tracked, sound_lsn, drift, err) &&
              judge_indexes(sqlite, tracked, sound_lsn, drift, err);
    drift->stale = drift->stale ||
                   !text_equal(tracked->indexes, drift_describe_indexes(&drift->relation, arena));
    return ok;
}

static bool judge_existing(struct sqlite_source *sqlite, const struct tracked *tracked,
                           lsn_t sound_lsn, struct arena *arena, struct drift *drift,
                           struct error *err)
{
    const char *triggers = NULL;
    if (!drift_describe_triggers(sqlite, tracked->stem, arena, &triggers, err) ||
        (tracked->definition != NULL &&
         !drift_judge_gaps(sqlite, tracked, sound_lsn, arena, drift, err))) {
        return false;
    }
    bool altered = !text_equal(tracked->definition, drift->relation.definition);
    if (tracked->definition == NULL) {
        drift->loss = "it was dropped and made again";
    } else if (altered && !only_gained_text(tracked->definition, drift->relation.definition)) {
        drift->loss = "it was rebuilt, or a column was renamed or dropped";
    } else if (!text_equal(tracked->triggers, triggers)) {
        drift->loss = "its triggers were dropped or changed, as happens when a table is rebuilt";
    } else if (altered && !judge_new_columns(sqlite, tracked, arena, drift, err)) {
        return false;
    }
    drift->stale = drift->stale || drift->loss != NULL || altered;
    return true;
}

bool drift_judge(struct sqlite_source *sqlite, const struct tracked *tracked, lsn_t sound_lsn,
                 struct arena *arena, struct drift *drift, struct error *err)
{
    *drift = (struct drift){0};
    drift->exists = relation_read(sqlite, tracked->name, arena, &drift->relation, err);
    if (drift->exists) {
        return judge_existing(sqlite, tracked, sound_lsn, arena, drift, err);
    }
    if (tracked->definition != NULL) {
        drift->stale = true;
        drift->loss = "it was dropped or renamed, or can no longer be logged";
    }
    return err->kind == ERROR_INPUT;
}
