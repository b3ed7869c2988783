/* The target dir:PATH: a folder in which each batch appears as a file. */
#include "base/mem.h"
#include "base/path.h"
#include "targets/dir/outbox.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Inside the folder, so that a rename can bring a file out of it. */
#define OWN_FOLDER ".lockstep"

static const struct url_scheme scheme = {
    .name = "dir",
    .is_path = true,
    .form = "dir:PATH",
    .use = "the --target of a group",
};

static const struct receiver_ops ops = {
    .reserve = outbox_reserve,
    .publish = outbox_publish,
    .free_context = free,
};

static bool check_location(const struct url *url, struct error *err)
{
    struct stat info;
    if (stat(url->location, &info) == 0 ? S_ISDIR(info.st_mode) : errno != ENOTDIR) {
        return true;
    }
    error_record(err, ERROR_INPUT, "%s is not a folder", url->display);
    return error_hint(err, "after dir:, name a folder or a place where one can be made");
}

static struct target *open_target(const struct url *url, const struct target_options *options,
                                  struct error *err)
{
    if (!check_location(url, err)) {
        return NULL;
    }
    char *own = mem_format("%s/" OWN_FOLDER, url->location);
    struct target *target =
        receiver_target_open(&ops, mem_strdup(url->location), own, options, err);
    free(own);
    return target;
}

static void check(struct target *target, const struct target_demands *demands,
                  struct checklist *list)
{
    (void)demands;
    struct error err;
    char *file = mem_format("%s/new.jsonl", (const char *)receiver_context(target));
    bool ok = path_check_writable(file, &err) && receiver_check_writable(target, &err);
    checklist_note(list, "right to write", ok, &err);
    free(file);
}

const struct target_ops dir_target_ops = {
    RECEIVER_TARGET_OPS,
    .scheme = &scheme,
    .traits = {.name = "folder", .is_receiver = true},
    .open = open_target,
    .check_location = check_location,
    .check = check,
};
