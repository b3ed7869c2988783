#include "tests/support/consumer.h"

#include "base/text.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <glob.h>
#include <string.h>
#include <unistd.h>

static const char *last_name = "";
static const char *history = "";

static const char *take_file(const char *path)
{
    cr_assert_gt(strcmp(path, last_name), 0, "%s has appeared after %s", path, last_name);
    last_name = scene_format("%s", path);
    const char *text = scene_read(path);
    size_t size = strlen(text);
    cr_assert(size > 3 && text_equal(text + size - 3, "]}\n"), "%s is cut short", path);
    const char *newline = memrchr(text, '\n', size - 1);
    cr_assert(text_starts_with(newline != NULL ? newline + 1 : text, "{\"lsn\":"),
              "%s ends inside a transaction", path);
    cr_assert_eq(unlink(path), 0);
    return text;
}

/* A listing can miss a file that appears meanwhile and yet show a later one. So only as many are
 * taken as a first listing has. */
const char *consumer_take(const char *folder)
{
    const char *pattern = scene_format("%s/*.jsonl", folder);
    glob_t found = {0};
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    const char *text = "";
    if (count > 0) {
        cr_assert_eq(glob(pattern, 0, NULL, &found), 0);
        for (size_t i = 0; i < count; i++) {
            text = scene_format("%s%s", text, take_file(found.gl_pathv[i]));
        }
        globfree(&found);
        history = scene_format("%s%s", history, text);
    }
    return text;
}

const char *consumer_take_untimed(const char *folder)
{
    static const char field[] = ",\"time\":\"";
    const char *rest = consumer_take(folder);
    const char *text = "";
    for (const char *at; (at = strstr(rest, field)) != NULL;) {
        text = scene_format("%s%.*s", text, (int)(at - rest), rest);
        rest = strchr(at + strlen(field), '"') + 1;
    }
    return scene_format("%s%s", text, rest);
}

const char *consumer_history(void)
{
    return history;
}

void consumer_put_back(const char *url)
{
    static int count;
    const char *control = scene_format("--control=back%d/control.db", ++count);
    scene_write("history.jsonl", history);
    LOCKSTEP_OK("group", "create", "back", "--target", url, control);
    LOCKSTEP_OK("queue", "add", "all", "--group", "back", "--tables", "*", control);
    LOCKSTEP_OK("put", "back", "history.jsonl", control);
    LOCKSTEP_OK("apply", "all", "--once", control);
}

int consumer_count_hidden(const char *folder)
{
    glob_t found = {0};
    int count = glob(scene_format("%s/.lockstep/*.tmp", folder), 0, NULL, &found) == 0
                    ? (int)found.gl_pathc
                    : 0;
    globfree(&found);
    return count;
}
