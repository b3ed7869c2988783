#include "base/lsn.h"
#include "base/mem.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "tests/support/scene.h"

#include <errno.h>
#include <string.h>
#include <time.h>

Test(text, integers_reach_both_ends_and_no_further)
{
    int64_t number = 0;
    cr_assert(text_to_int64("-9223372036854775808", 20, &number) && number == INT64_MIN);
    cr_assert(text_to_int64("9223372036854775807", 19, &number) && number == INT64_MAX);
    const char *bad[] = {"", "-", "+1", " 1", "1.0", "9223372036854775808", "-9223372036854775809"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        cr_assert_not(text_to_int64(bad[i], strlen(bad[i]), &number), "%s", bad[i]);
    }
}

Test(text, utf8_is_strict)
{
    const char *good = "plain ascii, \xC3\xA9 \xE2\x82\xAC \xF4\x8F\xBF\xBF";
    cr_assert(text_is_utf8(good, strlen(good)));
    const char *bad[] = {"\x80",     "\xC0\xAF",         "\xE0\x80\xAF", "\xED\xA0\x80",
                         "\xE2\x82", "\xF4\x90\x80\x80", "1234567\xFF"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        cr_assert_not(text_is_utf8(bad[i], strlen(bad[i])), "case %zu", i);
    }
}

Test(text, printable_text_cannot_steer_a_terminal)
{
    struct buf out = {0};
    text_add_printable(&out, "\xC3\xA9\n\x1B[2J\xC2\x9B\xFF");
    ASSERT_TEXT(buf_text(&out), "\xC3\xA9\\n\\x1b[2J\\xc2\\x9b\\xff");
    buf_free(&out);
}

Test(text, any_bytes_make_a_json_string)
{
    static const char text[] = "a\"\\\n\t\0\xC2\x9B\xC2\xA3\xFF\xC3\xA9\xC2";
    struct buf out = {0};
    text_add_json_sized(&out, text, sizeof text - 1);
    ASSERT_TEXT(buf_text(&out), "\"a\\\"\\\\\\n\\t\\u0000\\u009b\xC2\xA3\\ufffd\xC3\xA9\\ufffd\"");
    buf_free(&out);
}

Test(lsn, reads_both_spellings_within_range)
{
    lsn_t lsn = 0;
    cr_assert(lsn_parse("16/B374d848", 11, &lsn) && lsn == INT64_C(0x16B374D848));
    cr_assert(lsn_parse("7FFFFFFF/FFFFFFFF", 17, &lsn) && lsn == LSN_MAX);
    cr_assert(lsn_parse("120", 2, &lsn) && lsn == 12);
    const char *bad[] = {"", "0", "-1", "0/0", "80000000/0", "1/", "/1", "1/100000000", "1/2/3"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        cr_assert_not(lsn_parse(bad[i], strlen(bad[i]), &lsn), "%s", bad[i]);
    }
}

Test(timestamp, reads_the_usual_spellings)
{
    const char *cases[][2] = {
        {"2026-03-01T10:00:00.123456789Z", "2026-03-01T10:00:00.123456Z"},
        {"2026-03-01 10:00:00,5+02", "2026-03-01T08:00:00.500000Z"},
        {"20260301t100000-0530", "2026-03-01T15:30:00.000000Z"},
        {"2026-03-01 10:00 utc", "2026-03-01T10:00:00.000000Z"},
        {"2026-03-01 00:00:00 +00:00:01", "2026-02-28T23:59:59.000000Z"},
        {"2024-02-29", "2024-02-29T00:00:00.000000Z"},
        {"1969-12-31T23:59:59.25", "1969-12-31T23:59:59.250000Z"},
        {"0001-01-01", "0001-01-01T00:00:00.000000Z"},
        {"9999-12-31T23:59:59.999999", "9999-12-31T23:59:59.999999Z"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t time_us = 0;
        cr_assert(timestamp_parse(cases[i][0], strlen(cases[i][0]), &time_us), "%s", cases[i][0]);
        ASSERT_TEXT(timestamp_iso(time_us).text, cases[i][1]);
    }
}

Test(timestamp, refuses_what_is_no_time)
{
    const char *bad[] = {"",
                         "2100-02-29",
                         "2026-13-01",
                         "0001-01-01T00:00+00:01",
                         "9999-12-31T23:59:60",
                         "2026-0301",
                         "2026-03-01T",
                         "2026-03-01T25:00",
                         "2026-03-01T10:00:00.",
                         "2026-03-01T10:00Zx"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        int64_t time_us = 0;
        cr_assert_not(timestamp_parse(bad[i], strlen(bad[i]), &time_us), "%s", bad[i]);
    }
}

Test(error, gathers_context_and_keeps_its_kind)
{
    struct error err;
    errno = ENOSPC;
    error_record_errno(&err, "cannot write");
    error_record_hint(&err, "make room");
    error_record_context(&err, "queue %s", "a");
    ASSERT_TEXT(err.message, "queue a: cannot write: No space left on device");
    ASSERT_TEXT(err.hint, "make room");
    cr_assert(error_is_transient(&err) && error_exit_code(&err) == 1);
    error_record(&err, ERROR_FENCED, "%s!", err.hint);
    ASSERT_TEXT(err.message, "make room!");
    cr_assert(err.hint[0] == '\0' && error_exit_code(&err) == 4);
}

Test(error, is_cut_between_characters)
{
    struct error err;
    error_record(&err, ERROR_FAILED, "%1022s\xE2\x82\xAC", "");
    cr_assert(strlen(err.message) == 1022);
}

Test(text, times_agree_with_the_c_library)
{
    for (time_t seconds = -12219292800; seconds < 32503680000; seconds += 1000003) {
        struct tm utc;
        char expected[64];
        strftime(expected, sizeof expected, "%Y-%m-%dT%H:%M:%S.000000Z", gmtime_r(&seconds, &utc));
        struct timestamp_text actual = timestamp_iso(seconds * 1000000);
        if (strcmp(actual.text, expected) != 0) {
            cr_assert_fail("%s is not %s", actual.text, expected);
        }
    }
}
