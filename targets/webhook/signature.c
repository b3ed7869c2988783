#include "targets/webhook/signature.h"

#include "message/binary.h"

#include <openssl/evp.h>
#include <string.h>
#include <unistd.h>

#define BLOCK_SIZE 32768

static bool fail_library(struct error *err)
{
    return error_set(err, ERROR_FAILED, "libcrypto cannot compute HMAC-SHA256");
}

static bool add_file(EVP_MD_CTX *digest, int fd, int64_t size, struct error *err)
{
    char block[BLOCK_SIZE];
    for (int64_t at = 0; at < size;) {
        ssize_t got =
            pread(fd, block, size - at < BLOCK_SIZE ? (size_t)(size - at) : BLOCK_SIZE, at);
        if (got <= 0) {
            return error_set(err, ERROR_UNAVAILABLE, "cannot read a batch back to sign it");
        }
        if (EVP_DigestSignUpdate(digest, block, (size_t)got) != 1) {
            return fail_library(err);
        }
        at += got;
    }
    return true;
}

bool signature_add(struct buf *out, const char *secret, const char *prefix, int fd, int64_t size,
                   struct error *err)
{
    EVP_PKEY *key = EVP_PKEY_new_raw_private_key(EVP_PKEY_HMAC, NULL, (const unsigned char *)secret,
                                                 strlen(secret));
    EVP_MD_CTX *digest = EVP_MD_CTX_new();
    unsigned char code[EVP_MAX_MD_SIZE];
    size_t code_size = sizeof code;
    bool is_begun = key != NULL && digest != NULL &&
                    EVP_DigestSignInit(digest, NULL, EVP_sha256(), NULL, key) == 1 &&
                    EVP_DigestSignUpdate(digest, prefix, strlen(prefix)) == 1;
    bool ok = (is_begun || fail_library(err)) && add_file(digest, fd, size, err) &&
              (EVP_DigestSignFinal(digest, code, &code_size) == 1 || fail_library(err));
    if (ok) {
        binary_add_hex(out, (const char *)code, code_size);
    }
    EVP_MD_CTX_free(digest);
    EVP_PKEY_free(key);
    return ok;
}
