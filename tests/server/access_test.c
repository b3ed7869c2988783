/* Opens no socket: the addresses here are only text. */
#include "server/access.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

TestSuite(access, .init = scene_enter, .fini = scene_leave);

Test(access, only_loopback_goes_without_a_token)
{
    struct error err = {0};
    union access_address address;
    for (const char *const *text = ARGV("0", "localhost:80", "127.0.0.2:80", "[::1]:65535");
         *text != NULL; text++) {
        ASSERT_OK(access_choose_address(*text, false, &address, &err), err);
    }
    for (const char *const *text = ARGV("0.0.0.0:80", "[::]:80", "192.0.2.1:0", "[2001:db8::1]:80");
         *text != NULL; text++) {
        cr_assert_not(access_choose_address(*text, false, &address, &err), "%s", *text);
        cr_assert_eq(error_exit_code(&err), 2);
        ASSERT_CONTAINS(err.message, "needs a token");
        ASSERT_OK(access_choose_address(*text, true, &address, &err), err);
        struct access_address_text formatted = access_format_address(&address);
        ASSERT_TEXT(formatted.text, *text);
    }
}

Test(access, refuses_what_is_not_a_numeric_address)
{
    for (const char *const *text =
             ARGV("", ":80", "127.0.0.1", "65536", "-1", "::1:80", "[]:80", "a.example:80");
         *text != NULL; text++) {
        struct error err = {0};
        union access_address address;
        cr_assert_not(access_choose_address(*text, true, &address, &err), "%s", *text);
    }
}

Test(access, a_local_host_is_localhost_or_a_loopback_literal)
{
    for (const char *const *host = ARGV("localhost", "LocalHost:9", "127.0.0.1:1", "[::1]");
         *host != NULL; host++) {
        cr_assert(access_is_local_host(*host), "%s", *host);
    }
    for (const char *const *host =
             ARGV("", "80", "localhost.example", "127.0.0.1.example:80", "0.0.0.0:80");
         *host != NULL; host++) {
        cr_assert_not(access_is_local_host(*host), "%s", *host);
    }
}

Test(access, only_the_whole_token_matches)
{
    cr_assert(access_token_matches("abc", "abc"));
    for (const char *const *given = ARGV("", "ab", "abd", "xbc", "abcabc"); *given != NULL;
         given++) {
        cr_assert_not(access_token_matches("abc", *given), "%s", *given);
    }
}
