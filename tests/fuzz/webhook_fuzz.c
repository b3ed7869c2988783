/* A webhook's URL, and its receiver's answer. What is shown of either never has the URL's secret,
 * and an answer is shown on one short line. */
#include "base/mem.h"
#include "targets/webhook/address.h"
#include "targets/webhook/answer.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>

#define SECRET "hidden"

static void read_url(const char *text)
{
    char state_dir[] = "/state";
    struct url url = {.location = mem_format("https://%s/" SECRET, text), .state_dir = state_dir};
    url.display = url_redact(url.location);
    struct error err = {0};
    struct webhook_address address;
    bool ok = webhook_address_parse(&url, &address, &err);
    REQUIRE(strstr(text, SECRET) != NULL ||
            (strstr(url.display, SECRET) == NULL && strstr(err.message, SECRET) == NULL));
    if (fuzz_accepted(ok, &err)) {
        REQUIRE(strchr(address.url, '#') == NULL && address.state_dir[0] == '/' &&
                address.timeout_ms > 0);
    }
    webhook_address_free(&address);
    free(url.location);
    free(url.display);
}

static void read_answer(struct wire input)
{
    struct buf body = {0};
    buf_add(&body, input.at, input.left);
    buf_add_text(&body, "/" SECRET);
    char *shown = answer_excerpt(&body, "https://host/" SECRET, NULL, 0);
    REQUIRE(strstr(shown, SECRET) == NULL && strpbrk(shown, "\r\n\x1b") == NULL &&
            strlen(shown) < 2000);
    free(shown);
    buf_free(&body);
}

void fuzz_one(struct wire input)
{
    char *text = mem_format("%.*s", (int)input.left, input.left > 0 ? input.at : "");
    read_url(text);
    read_answer(input);
    int64_t seconds = answer_retry_seconds(text, 1000000000);
    REQUIRE(seconds >= 0 && seconds <= 3600);
    free(text);
}

void fuzz_make_seeds(void)
{
    static const char *const seeds[] = {
        "me:pw@[::1]:8443/a?b=c#timeout_ms=5&ca_file=/a%20b&secret_file=/s&state_dir=",
        " 120\r\n",
        "Sun, 09 Sep 2001 01:50:00 GMT",
        "{\"error\": \"no \\/hidden\", \"authorization\": \"Basic bWU6cHc=\"}\n",
    };
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        fuzz_seed(seeds[i], strlen(seeds[i]));
    }
}
