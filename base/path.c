#include "base/path.h"

#include "base/buf.h"
#include "base/mem.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *path_parent(const char *path)
{
    char *copy = mem_strdup(path);
    char *parent = mem_strdup(dirname(copy));
    free(copy);
    return parent;
}

/* Moves `at`, an absolute path in which the root is empty, on by one name. */
static void walk(struct buf *at, const char *name, bool follow_link)
{
    if (text_equal(name, "..")) {
        const char *slash = strrchr(buf_text(at), '/');
        at->size = slash != NULL ? (size_t)(slash - at->data) : 0;
    } else if (!text_equal(name, ".")) {
        buf_add_format(at, "/%s", name);
        char *real = follow_link ? realpath(buf_text(at), NULL) : NULL;
        if (real != NULL) {
            at->size = 0;
            buf_add_text(at, text_equal(real, "/") ? "" : real);
            free(real);
        }
    }
}

char *path_absolute(const char *path, const char *base_dir, struct error *err)
{
    const char *base = path[0] != '/' && base_dir != NULL ? base_dir : "";
    char *cwd = NULL;
    if (path[0] != '/' && base[0] != '/') {
        cwd = getcwd(NULL, 0);
        if (cwd == NULL) {
            error_record_errno(err, "cannot find the working directory");
            return NULL;
        }
    }
    char *whole = mem_format("%s/%s/%s", cwd != NULL ? cwd : "", base, path);
    struct buf at = {0};
    char *rest = NULL;
    for (const char *name = strtok_r(whole, "/", &rest); name != NULL;) {
        const char *next = strtok_r(NULL, "/", &rest);
        walk(&at, name, next != NULL);
        name = next;
    }
    if (at.size == 0) {
        buf_add_char(&at, '/');
    }
    free(whole);
    free(cwd);
    return buf_take(&at);
}

char *path_relative(const char *absolute, const char *base_dir, struct error *err)
{
    /* A file in the folder stands for it, so that every folder name ends with a slash. */
    char *inside = path_absolute("file", base_dir, err);
    if (inside == NULL) {
        return NULL;
    }
    size_t shared = 0;
    for (size_t i = 0; inside[i] != '\0' && inside[i] == absolute[i]; i++) {
        if (inside[i] == '/') {
            shared = i + 1;
        }
    }
    struct buf way = {0};
    for (const char *at = inside + shared; *at != '\0'; at++) {
        if (*at == '/') {
            buf_add_text(&way, "../");
        }
    }
    buf_add_text(&way, absolute + shared);
    free(inside);
    return buf_take(&way);
}

bool path_make_folder(const char *path, struct error *err)
{
    char *prefix = mem_format("%s/", path);
    bool ok = true;
    for (char *end = strchr(prefix + 1, '/'); ok && end != NULL; end = strchr(end + 1, '/')) {
        *end = '\0';
        if (access(prefix, F_OK) != 0) {
            ok = mkdir(prefix, 0777) == 0 || errno == EEXIST
                     ? path_sync_parent(prefix, err)
                     : error_errno(err, "cannot create the folder %s", prefix);
        }
        *end = '/';
    }
    free(prefix);
    return ok;
}

bool path_sync_parent(const char *path, struct error *err)
{
    char *parent = path_parent(path);
    int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* EINVAL: this file system has no way to sync a folder. */
    bool ok = (fd >= 0 && (fsync(fd) == 0 || errno == EINVAL)) ||
              error_errno(err, "cannot sync the folder %s", parent);
    if (fd >= 0) {
        close(fd);
    }
    free(parent);
    return ok;
}

bool path_check_writable(const char *path, struct error *err)
{
    char *place = mem_strdup(path);
    bool ok = access(place, R_OK | W_OK) == 0 || errno == ENOENT;
    for (bool found = false; ok && !found;) {
        char *parent = path_parent(place);
        bool is_top = strcmp(parent, place) == 0;
        free(place);
        place = parent;
        found = access(place, W_OK | X_OK) == 0;
        ok = found || (errno == ENOENT && !is_top);
    }
    if (!ok) {
        error_record_errno(err, "cannot write to %s", place);
        error_record_hint(err, "let the user who runs lockstep write to the file and its folder");
    }
    free(place);
    return ok;
}

bool path_create_private(const char *path, struct error *err)
{
    if (access(path, F_OK) == 0) {
        return true;
    }
    char *folder = path_parent(path);
    bool ok = path_make_folder(folder, err);
    free(folder);
    if (!ok) {
        return false;
    }
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0) {
        return errno == EEXIST || error_errno(err, "cannot create %s", path);
    }
    close(fd);
    return path_sync_parent(path, err);
}

bool path_make_private(const char *path, struct error *err)
{
    struct stat info;
    if (stat(path, &info) != 0) {
        return errno == ENOENT || error_errno(err, "cannot look at %s", path);
    }
    return (info.st_mode & (S_IRWXG | S_IRWXO)) == 0 || chmod(path, info.st_mode & S_IRWXU) == 0 ||
           error_errno(err, "cannot make %s private", path);
}
