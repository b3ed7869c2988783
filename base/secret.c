#include "base/secret.h"

#include "base/mem.h"

#include <stdio.h>
#include <string.h>

#define MAX_FILE_SIZE MEBIBYTE

enum {
    TOKEN_MIN_SIZE = 16,
    TOKEN_MAX_SIZE = 1024,
};

bool secret_read(const char *option, const char *path, char **text, struct error *err)
{
    if (path == NULL) {
        return true;
    }
    FILE *file = fopen(path, "re");
    *text = mem_zeroed(MAX_FILE_SIZE + 1, 1);
    size_t size = file != NULL ? fread(*text, 1, MAX_FILE_SIZE, file) : 0;
    bool ok = true;
    if (file == NULL || ferror(file)) {
        ok = error_errno(err, "cannot read the file of %s", option);
        err->kind = ERROR_INPUT;
    } else if (size == MAX_FILE_SIZE || size != strlen(*text)) {
        ok = error_set(err, ERROR_INPUT, "the file of %s must be text, and smaller than 1 MB",
                       option);
    }
    if (file != NULL) {
        fclose(file);
    }
    return ok;
}

bool secret_check_token(char *text, struct error *err)
{
    size_t size = strlen(text);
    while (size > 0 && strchr(" \t\r\n", text[size - 1]) != NULL) {
        text[--size] = '\0';
    }
    bool ok = size >= TOKEN_MIN_SIZE && size <= TOKEN_MAX_SIZE;
    for (size_t i = 0; ok && i < size; i++) {
        ok = text[i] > ' ' && text[i] <= '~';
    }
    if (!ok) {
        error_record(err, ERROR_INPUT, "a token is one word of %d to %d ASCII characters",
                     TOKEN_MIN_SIZE, TOKEN_MAX_SIZE);
        return error_hint(err, "make one with: openssl rand -hex 32");
    }
    return true;
}

bool secret_read_token(const char *option, const char *path, char **token, struct error *err)
{
    return path == NULL || (secret_read(option, path, token, err) &&
                            (secret_check_token(*token, err) || error_wrap(err, "%s", option)));
}
