/* The tables of a source that only streams, which are known only by their changes. */
#include "capture/stream_only.h"

#include "base/crash.h"
#include "base/mem.h"
#include "capture/source_setup_step.h"

#include <stdlib.h>
#include <string.h>

static bool add_table(struct source_setup_step *step, const char *name, bool is_claimed,
                      struct error *err)
{
    size_t count = step->state.table_count;
    struct note_table *tables = mem_zeroed(count + 1, sizeof *tables);
    for (size_t i = 0; i < count; i++) {
        tables[i].name = step->state.tables[i].name;
    }
    tables[count].name = name;
    const struct note note = {NOTE_TABLES, .tables = tables, .table_count = count + 1,
                              .is_loaded = is_claimed};
    bool ok = source_setup_step_note(step, note, err);
    free(tables);
    return ok && CRASH_POINT("stream.table_recorded");
}

/* Before its transaction commits, so that no table's changes are ever left out unrecorded. */
static bool record_table(struct stream_only *stream, const char *name, bool is_claimed,
                         struct error *err)
{
    struct source_setup_step step;
    bool ok =
        source_setup_step_begin(&step, stream->site, NULL, producer_group(stream->producer)->name,
                                err) &&
        (source_state_table(&step.state, name) != NULL || add_table(&step, name, is_claimed, err));
    (void)source_setup_step_end(&step, true, err);
    return ok && stream_only_read_state(stream, err);
}

/* After the producer has taken the change, since only then are its routes those of the
 * transaction. */
static bool check_table(struct stream_only *stream, const struct table *table, struct error *err)
{
    const struct group_state *group = producer_group(stream->producer);
    if (group->generation != stream->generation && !stream_only_read_state(stream, err)) {
        return false;
    }
    if (map_get(&stream->checked, &table->id, sizeof table->id) != NULL) {
        return true;
    }
    size_t queue = ROUTE_IGNORED;
    if (!routes_find(&group->routes, table->name, &queue, err) ||
        (source_state_table(&stream->state, table->name) == NULL &&
         !record_table(stream, table->name, queue != ROUTE_IGNORED, err))) {
        return false;
    }
    const struct source_state_table *known = source_state_table(&stream->state, table->name);
    if (queue != ROUTE_IGNORED && known != NULL && !known->loaded) {
        return source_state_refuse_left_out(group->name, table->name, err);
    }
    map_put(&stream->checked, &table->id, sizeof table->id, stream);
    return true;
}

static bool truncate_once(struct stream_only *stream, const struct table *table, struct error *err)
{
    const struct change_sink sink = producer_sink(stream->producer);
    const struct change truncation = {CHANGE_TRUNCATE, .table = table};
    return map_put(&stream->emptied, table->name, strlen(table->name), stream) != NULL ||
           sink.change(sink.context, &truncation, err);
}

/* A table that is empty now has no row in the snapshot. */
static bool truncate_the_rest(struct stream_only *stream, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < stream->state.table_count; i++) {
        const struct table table = {.name = stream->state.tables[i].name};
        ok = !stream->state.tables[i].loaded ||
             truncate_once(stream, table_set_intern(stream->tables, &table), err);
    }
    return ok;
}

static bool on_change(void *context, const struct change *change, struct error *err)
{
    struct stream_only *stream = context;
    const struct change_sink sink = producer_sink(stream->producer);
    if (change->op == CHANGE_SCHEMA) {
        return sink.change(sink.context, change, err);
    }
    return (!stream->is_replacing || truncate_once(stream, change->table, err)) &&
           sink.change(sink.context, change, err) && check_table(stream, change->table, err);
}

static bool on_commit(void *context, lsn_t lsn, int64_t time_us, struct error *err)
{
    struct stream_only *stream = context;
    const struct change_sink sink = producer_sink(stream->producer);
    bool was_replacing = stream->is_replacing;
    stream->is_replacing = false;
    return (!was_replacing || truncate_the_rest(stream, err)) &&
           sink.commit(sink.context, lsn, time_us, err);
}

struct change_sink stream_only_sink(struct stream_only *stream)
{
    return (struct change_sink){stream, on_change, on_commit};
}
