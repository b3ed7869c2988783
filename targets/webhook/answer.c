#include "targets/webhook/answer.h"

#include "base/mem.h"
#include "base/text.h"
#include "targets/webhook/address.h"

#include <ctype.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_RETRY_SECONDS = 3600,
    SHOWN_SIZE = 300,
    SHORTEST_WORD = 4, /* A shorter word of a secret is masked only with the rest of it. */
};

struct excerpt {
    const char *text;
    bool is_masked[SHOWN_SIZE];
    struct arena arena;
};

int64_t answer_retry_seconds(const char *value, time_t now)
{
    value += strspn(value, " \t");
    size_t digits = strspn(value, "0123456789");
    int64_t seconds = 0;
    if (digits > 0 && value[digits + strspn(value + digits, " \t\r\n")] == '\0') {
        seconds = text_to_int64(value, digits, &seconds) ? seconds : MAX_RETRY_SECONDS;
    } else {
        time_t date = curl_getdate(value, NULL);
        seconds = date > now ? date - now : 0;
    }
    return seconds < MAX_RETRY_SECONDS ? seconds : MAX_RETRY_SECONDS;
}

static void mask_span(struct excerpt *excerpt, const char *start, size_t size)
{
    for (size_t i = (size_t)(start - excerpt->text); size > 0 && i < SHOWN_SIZE; i++, size--) {
        excerpt->is_masked[i] = true;
    }
}

static void mask_each(struct excerpt *excerpt, const char *part, size_t size)
{
    for (size_t i = 0; i < SHOWN_SIZE && excerpt->text[i] != '\0'; i++) {
        if (strncasecmp(excerpt->text + i, part, size) == 0) {
            mask_span(excerpt, excerpt->text + i, size);
        }
    }
}

/* Word by word too, since a server may escape what is between them, or quote only some. */
static void mask_secret(struct excerpt *excerpt, const char *secret)
{
    if (secret == NULL || strlen(secret) < 2) {
        return;
    }
    mask_each(excerpt, secret, strlen(secret));
    for (const char *word = secret; *word != '\0';) {
        size_t size = 0;
        while (isalnum((unsigned char)word[size])) {
            size++;
        }
        if (size >= SHORTEST_WORD) {
            mask_each(excerpt, word, size);
        }
        word += size > 0 ? size : 1;
    }
}

static void mask_url(struct excerpt *excerpt, const char *url)
{
    static const CURLUPart parts[] = {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_PATH,
                                      CURLUPART_QUERY};
    CURLU *parsed = curl_url();
    if (parsed == NULL || curl_url_set(parsed, CURLUPART_URL, url, 0) != CURLUE_OK) {
        mask_span(excerpt, excerpt->text, SHOWN_SIZE);
    }
    for (size_t i = 0; parsed != NULL && i < COUNT_OF(parts); i++) {
        char *part = NULL;
        if (curl_url_get(parsed, parts[i], &part, 0) == CURLUE_OK) {
            mask_secret(excerpt, part);
            mask_secret(excerpt, webhook_unescape(part, &excerpt->arena));
        }
        curl_free(part);
    }
    curl_url_cleanup(parsed);
    /* The user and the password again, as they were sent. */
    for (const char *at = excerpt->text; (at = strstr(at, "Basic ")) != NULL;) {
        at += strlen("Basic ");
        mask_span(excerpt, at, strcspn(at, " \"'<"));
    }
}

char *answer_excerpt(const struct buf *body, const char *url, const char *const *secrets,
                     size_t secret_count)
{
    struct buf line = {0};
    for (size_t i = 0; i < body->size; i++) {
        if (body->data[i] != '\0' && !isspace((unsigned char)body->data[i])) {
            buf_add_char(&line, body->data[i]);
        } else if (line.size > 0 && line.data[line.size - 1] != ' ') {
            buf_add_char(&line, ' ');
        }
    }
    line.size -= line.size > 0 && line.data[line.size - 1] == ' ';
    struct excerpt excerpt = {.text = buf_text(&line)};
    mask_url(&excerpt, url);
    for (size_t i = 0; i < secret_count; i++) {
        mask_secret(&excerpt, secrets[i]);
    }
    struct buf masked = {0};
    for (size_t i = 0; i < line.size && i < SHOWN_SIZE; i++) {
        if (!excerpt.is_masked[i]) {
            buf_add_char(&masked, excerpt.text[i]);
        } else if (i == 0 || !excerpt.is_masked[i - 1]) {
            buf_add_text(&masked, "***");
        }
    }
    buf_add_text(&masked, line.size > SHOWN_SIZE ? "..." : "");
    struct buf printable = {0};
    text_add_printable(&printable, buf_text(&masked));
    buf_free(&masked);
    buf_free(&line);
    arena_free(&excerpt.arena);
    return buf_take(&printable);
}
