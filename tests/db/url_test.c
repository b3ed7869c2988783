#include "base/mem.h"
#include "base/path.h"
#include "db/url.h"
#include "tests/support/scene.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

TestSuite(url, .init = scene_enter, .fini = scene_leave);

static void assert_stored(const char *given, const char *base_dir, const char *expected)
{
    struct error err;
    char *stored = url_to_stored(given, base_dir, &err);
    ASSERT_TEXT(stored, expected);
    free(stored);
}

static void assert_resolves(const char *stored, const char *base_dir, const char *location)
{
    struct error err;
    struct url url;
    ASSERT_OK(url_resolve(stored, base_dir, &url, &err), err);
    ASSERT_TEXT(url.location, location);
    cr_assert_null(strstr(url.display, "secret"));
    url_free(&url);
}

Test(url, a_relative_path_is_stored_from_the_base)
{
    assert_stored("site/t.db", "site", "t.db");
    assert_stored("sqlite:./t.db", "site/deep", "sqlite:../../t.db");
    assert_stored("file:site2/url", "site", "file:../site2/url");
    assert_stored("./env:odd", ".", "sqlite:env:odd");
    assert_stored("t.db", NULL, scene_path("t.db"));
    assert_stored("env:TARGET", "site", "env:TARGET");
    assert_resolves("sqlite:../../t.db", "site/deep", scene_path("t.db"));
}

Test(url, a_base_behind_a_link_finds_the_same_file)
{
    struct error err;
    ASSERT_OK(path_make_folder("real/deep", &err), err);
    cr_assert(symlink("real/deep", "link") == 0);
    assert_stored("t.db", "link", "../../t.db");
    assert_resolves("../../t.db", "link", scene_path("t.db"));
}

Test(url, follows_variables_and_files)
{
    setenv("TARGET", "postgres://u:secret@h/db", 1);
    assert_resolves("env:TARGET", NULL, "postgres://u:secret@h/db");
    scene_write("url", "\xEF\xBB\xBFpostgresql://h/db?password=secret\r\n");
    assert_resolves("file:url", NULL, "postgresql://h/db?password=secret");
}

Test(url, masks_every_password)
{
    const char *cases[][2] = {
        {"postgresql://u:p@ss/w@h:5432/db", "postgresql://u:***@h:5432/db"},
        {"postgresql://h/db?password=a&b&sslpassword=c&x=1",
         "postgresql://h/db?password=***&sslpassword=***&x=1"},
        {"postgresql://h/db?pass%77ord=a", "postgresql://h/db?pass%77ord=***"},
        {"postgresql://u@h:5432/db", "postgresql://u@h:5432/db"},
        {"https://token@h:8443/a/b?c=d#e", "https://***@h:8443/***"},
        {"--target=HTTP://u:p@[::1]:80?key=a", "--target=HTTP://***@[::1]:80?***"},
        {"https://h:8443/a@b", "https://***"},
        {"https://u:p/w@h/a", "https://***"},
        {"https:/h/a", "https:***"},
        {"https://***@h/***", "https://***@h/***"},
        {"http://h:80/", "http://h:80/"},
        {"sqlite:me@home.db", "sqlite:me@home.db"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *shown = url_redact(cases[i][0]);
        ASSERT_TEXT(shown, cases[i][1]);
        free(shown);
    }
}

Test(url, refuses_bad_ones_without_showing_secrets)
{
    scene_write("two", "secret\nsecret\n");
    const char *bad[] = {"",
                         "sqlite:",
                         "mysql://u:secret@h/db",
                         "postgresql:/u:secret@h",
                         "host=h password=secret",
                         "env:NOT_SET",
                         "file:absent",
                         "file:two"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        struct error err;
        struct url url;
        cr_assert_not(url_resolve(bad[i], NULL, &url, &err), "%s", bad[i]);
        cr_assert(err.kind == ERROR_INPUT && strstr(err.message, "secret") == NULL, "%s", bad[i]);
    }
}

Test(url, takes_the_schemes_that_back_ends_add)
{
    static const struct url_scheme folder = {.name = "folder", .is_path = true};
    static const struct url_scheme broker = {
        .name = "broker", .hides_query = true, .form = "broker://HOST", .use = "a source"};
    struct error err;
    struct url url;
    cr_assert_not(url_resolve("broker://h", NULL, &url, &err));
    assert_stored("folder:out", ".", "sqlite:folder:out");

    url_add_scheme(&folder);
    url_add_scheme(&broker);
    assert_stored("FOLDER:site/out", "site", "folder:out");
    ASSERT_OK(url_resolve("folder:out", "site", &url, &err), err);
    cr_assert(url.scheme == &folder && url_is_missing_file(&url));
    ASSERT_TEXT(url.location, scene_path("site/out"));
    url_free(&url);
    ASSERT_OK(url_resolve("Broker://u:secret@h?key=1", NULL, &url, &err), err);
    cr_assert(url.scheme == &broker && !url_is_file(&url));
    ASSERT_TEXT(url.display, "broker://u:***@h");
    url_free(&url);
    cr_assert_not(url_resolve("broker:/h", NULL, &url, &err));
    ASSERT_CONTAINS(err.hint, "for a source also broker://HOST");
}
