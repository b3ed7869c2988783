#include "base/temporary_file.h"

#include "base/mem.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int temporary_file_open(struct error *err)
{
    const char *folder = getenv("TMPDIR");
    folder = folder && folder[0] != '\0' ? folder : "/var/tmp";
    char *path = mem_format("%s/lockstep-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0) {
        error_record_errno(err, "cannot make a temporary file in %s", folder);
        error_record_hint(err, "set TMPDIR to a folder that can be written to");
    } else {
        unlink(path);
    }
    free(path);
    return fd;
}

FILE *temporary_file_open_stream(struct error *err)
{
    int fd = temporary_file_open(err);
    FILE *file = fd >= 0 ? fdopen(fd, "w+") : NULL;
    if (fd >= 0 && file == NULL) {
        error_record_errno(err, "cannot open a temporary file");
        close(fd);
    }
    return file;
}

bool temporary_file_write(int fd, const void *data, size_t size, off_t at, struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(fd, (const char *)data + done, size - done, at + (off_t)done);
        if (count < 0 && errno != EINTR) {
            error_record_errno(err, "cannot write a temporary file");
            return error_hint(err, "set TMPDIR to a folder with more room");
        }
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

bool temporary_file_read(int fd, void *data, size_t size, off_t at, struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(fd, (char *)data + done, size - done, at + (off_t)done);
        if (count == 0) {
            return error_set(err, ERROR_FAILED, "a temporary file has lost its end");
        }
        if (count < 0 && errno != EINTR) {
            return error_errno(err, "cannot read a temporary file");
        }
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}
