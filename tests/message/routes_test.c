#include "message/routes.h"

#include "base/mem.h"
#include "tests/support/scene.h"

#include <string.h>

TestSuite(routes, .init = scene_enter, .fini = scene_leave);

static const char *const queue_names[] = {"first", "second"};

static const struct route items[] = {
    {"a*", 0},
    {"public.accounts", 1},
    {"*_log", 1},
    {"audit_tmp", 0},
    {"public.p*", 0},
    {"*_tmp", ROUTE_IGNORED},
    {"old", ROUTE_IGNORED},
    {"old", 1},
    {"odd[1]", 1},
    {"sales.*", 1},
    {"ab*", 0},
};

/* The queue's name, "ignored", or the error. */
static const char *route(const char *table, bool fold_case)
{
    struct routes routes = {items, COUNT_OF(items), queue_names, fold_case};
    struct error err;
    size_t queue = 0;
    ASSERT_OK(routes_check(&routes, &err), err);
    if (!routes_find(&routes, table, &queue, &err)) {
        cr_assert(err.kind == ERROR_INPUT && err.hint[0] != '\0');
        return scene_format("%s", err.message);
    }
    return queue == ROUTE_IGNORED ? "ignored" : queue_names[queue];
}

Test(routes, precedence)
{
    ASSERT_TEXT(route("abc", false), "first");
    ASSERT_TEXT(route("accounts", false), "second");
    ASSERT_TEXT(route("a_tmp", false), "ignored");
    ASSERT_TEXT(route("audit_tmp", false), "first");
    ASSERT_TEXT(route("old", false), "ignored");
    ASSERT_TEXT(route("odd[1]", false), "second");
    ASSERT_TEXT(route("a_log", false), "second");
    ASSERT_TEXT(route("sales.a", false), "second");
}

Test(routes, schemas_and_letter_case)
{
    ASSERT_TEXT(route("parts", false), "first");
    ASSERT_TEXT(route("sales.parts", false), "second");
    ASSERT_TEXT(route("private.parts", false), "no queue claims table private.parts");
    ASSERT_TEXT(route("Accounts", false), "no queue claims table Accounts");
    ASSERT_TEXT(route("Accounts", true), "second");
    ASSERT_TEXT(route("ABC", true), "first");
}

Test(routes, check_refuses_empty_and_shared_patterns)
{
    const struct route shared[] = {{"t", 0}, {"public.T", 1}, {"", 0}};
    struct error err;
    ASSERT_OK(routes_check(&(struct routes){shared, 2, queue_names, false}, &err), err);
    cr_assert_not(routes_check(&(struct routes){shared, 2, queue_names, true}, &err));
    ASSERT_CONTAINS(err.message, "queue first and queue second");
    cr_assert_not(routes_check(&(struct routes){shared, 3, queue_names, false}, &err));
    ASSERT_CONTAINS(err.message, "empty");
}

static bool ties(const char *a, const char *b, bool fold_case)
{
    const struct route pair[] = {{a, 0}, {b, 1}};
    struct error err;
    return !routes_check(&(struct routes){pair, 2, queue_names, fold_case}, &err);
}

Test(routes, check_refuses_globs_that_can_tie)
{
    cr_assert(ties("a*", "*z", false) && ties("a?", "?b", false) &&
              ties("t[a-m]", "t[!a-l]", false));
    cr_assert(ties("*", "**", false) && ties("a*", "A*", true) &&
              ties("[[:digit:]]*", "?*", false));
    cr_assert_not(ties("*", "pay*", false) || ties("a*", "b*", false) || ties("a*", "A*", false));
    cr_assert_not(ties("t[a-m]*", "t[n-z]*", false) || ties("*a", "*b", false));
}

/* Every pair of globs of up to three elements, against every name of up to six letters. */
Test(routes, a_pair_is_refused_just_if_some_name_ties)
{
    enum {
        GLOBS = 4 + 16 + 64
    };
    char globs[GLOBS][4] = {0};
    for (int n = 0; n < GLOBS; n++) {
        for (int rest = n + 1, at = 0; rest > 0; rest = (rest - 1) / 4) {
            globs[n][at++] = "ab*?"[(rest - 1) % 4];
        }
    }
    for (int pair = 0; pair < GLOBS * GLOBS; pair++) {
        const struct route both[] = {{globs[pair / GLOBS], 0}, {globs[pair % GLOBS], 1}};
        bool tied = false;
        for (unsigned bits = 2; bits < 128 && !tied; bits++) {
            char name[8] = "";
            for (unsigned rest = bits, at = 0; rest > 1; rest >>= 1) {
                name[at++] = "ab"[rest & 1];
            }
            struct error err;
            size_t queue = 0;
            tied =
                !routes_find(&(struct routes){both, 2, queue_names, false}, name, &queue, &err) &&
                strstr(err.message, "both") != NULL;
        }
        if (tied != ties(both[0].pattern, both[1].pattern, false)) {
            cr_assert_fail("%s and %s", both[0].pattern, both[1].pattern);
        }
    }
}
