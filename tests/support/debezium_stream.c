#include "tests/support/debezium_stream.h"

#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <string.h>

static size_t number_partition(struct recording *recording, const char *text)
{
    size_t size = (size_t)(strstr(text, "\"offset\"") - text);
    for (size_t i = recording->count; i-- > 0;) {
        if (strncmp(recording->lines[i].text, text, size) == 0) {
            return recording->lines[i].partition;
        }
    }
    return recording->partition_count++;
}

struct recording recording_read(const char *name)
{
    const char *path = scene_data(scene_format("debezium/%s.jsonl.gz", name));
    struct outcome unpacked = RUN_OK(ARGV("gzip", "-dc", path));
    struct recording recording = {0};
    for (const char *at = unpacked.out, *end; (end = strchr(at, '\n')) != NULL; at = end + 1) {
        cr_assert_lt(recording.count, RECORDING_MAX_LINES);
        const char *text = scene_format("%.*s", (int)(end + 1 - at), at);
        size_t partition = number_partition(&recording, text);
        recording.lines[recording.count++] = (struct recorded_line){text, partition};
    }
    return recording;
}

void recording_interleave(struct recording *recording)
{
    static const uint64_t bursts[] = {1, 4, 40, UINT32_MAX};
    uint64_t burst = bursts[scene_random(4)];
    struct recording old = *recording;
    size_t next[RECORDING_MAX_LINES] = {0};
    for (size_t done = 0; done < old.count;) {
        size_t partition = scene_random(old.partition_count);
        size_t *at = &next[partition];
        for (uint64_t left = 1 + scene_random(burst); left > 0 && *at < old.count; ++*at) {
            if (old.lines[*at].partition == partition) {
                recording->lines[done++] = old.lines[*at];
                left--;
            }
        }
    }
}

void recording_remove(struct recording *recording, size_t index)
{
    memmove(&recording->lines[index], &recording->lines[index + 1],
            (--recording->count - index) * sizeof *recording->lines);
}

void recording_renumber(struct recording *recording)
{
    int offsets[RECORDING_MAX_LINES] = {0};
    for (struct recorded_line *line = recording->lines; line < recording->lines + recording->count;
         line++) {
        const char *at = strstr(line->text, "\"offset\"");
        line->text = scene_format("%.*s\"offset\":%d%s", (int)(at - line->text), line->text,
                                  offsets[line->partition]++, strchr(at, ','));
    }
}

void recording_cut(struct recording *recording, size_t index)
{
    size_t partition = recording->lines[index].partition;
    size_t kept = index;
    for (size_t i = index; i < recording->count; i++) {
        if (recording->lines[i].partition != partition) {
            recording->lines[kept++] = recording->lines[i];
        }
    }
    recording->count = kept;
}

size_t recording_find(const struct recording *recording, const char *part)
{
    size_t i = 0;
    while (i < recording->count && !strstr(recording->lines[i].text, part)) {
        i++;
    }
    cr_assert_lt(i, recording->count, "no line has %s", part);
    return i;
}

void recording_edit(struct recording *recording, size_t index, const char *part, const char *with)
{
    const char *text = recording->lines[index].text;
    const char *at = strstr(text, part);
    cr_assert_not_null(at, "%s is not in %s", part, text);
    recording->lines[index].text =
        scene_format("%.*s%s%s", (int)(at - text), text, with, at + strlen(part));
}

const char *recording_text(const struct recording *recording, size_t first)
{
    struct buf all = {0};
    for (size_t i = first; i < recording->count; i++) {
        buf_add_text(&all, recording->lines[i].text);
    }
    const char *text = scene_format("%s", buf_text(&all));
    buf_free(&all);
    return text;
}

#define Q(text) "\\\"" text "\\\""

void recording_add_lone_truncate(struct recording *recording, int offset, int position)
{
    struct recorded_line model = recording->lines[recording_find(recording, Q("pos") ":15878")];
    size_t at = recording->count++;
    recording->lines[at] = model;
    recording_edit(recording, at, "\"topic\":\"bank.bank.", "\"topic\":\"bank.bank.x");
    recording_edit(recording, at, "\"offset\":54", scene_format("\"offset\":%d", offset));
    recording_edit(recording, at, Q("pos") ":15878", scene_format(Q("pos") ":%d", position));
    recording_edit(recording, at, Q("transaction"), Q("t"));
    recording_edit(recording, at, Q("op") ":" Q("u"), Q("op") ":" Q("t"));
}
