#include "message/json_write.h"

#include "tests/support/scene.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

TestSuite(json_write, .init = scene_enter, .fini = scene_leave);

static const struct column column = {"v", ""};
static const struct table table = {.name = "t", .columns = &column, .column_count = 1};

static const char *written(struct value value)
{
    struct buf out = {0};
    json_write_values(&out, &table, &value);
    size_t head_size = strlen("{\"v\":");
    const char *text = scene_format("%.*s", (int)(out.size - head_size - 1), out.data + head_size);
    buf_free(&out);
    return text;
}

static const char *written_float(double real)
{
    return written((struct value){.kind = VALUE_FLOAT, .real = real});
}

static const char *written_data(enum value_kind kind, const char *data)
{
    return written((struct value){.kind = kind, .size = (uint32_t)strlen(data), .data = data});
}

Test(json_write, floats_are_short_and_exact)
{
    ASSERT_TEXT(written_float(0.1), "0.1");
    ASSERT_TEXT(written_float(0.1 + 0.2), "0.30000000000000004");
    ASSERT_TEXT(written_float(-0.0), "-0.0");
    ASSERT_TEXT(written_float(5e-324), "5e-324");
    ASSERT_TEXT(written_float(NAN), "\"NaN\"");
    ASSERT_TEXT(written_float(-INFINITY), "\"-Infinity\"");
    scene_seed(1);
    for (int i = 0; i < 2000; i++) {
        double real =
            ldexp((double)scene_random(UINT64_C(1) << 53), (int)scene_random(2000) - 1100);
        cr_assert_eq(strtod(written_float(real), NULL), real);
    }
}

Test(json_write, any_value_gives_valid_json)
{
    ASSERT_TEXT(written_data(VALUE_TEXT, "\"\\\n\x1b\xc2\x9b\xc2\xa3"),
                "\"\\\"\\\\\\n\\u001b\\u009b\xc2\xa3\"");
    ASSERT_TEXT(written_data(VALUE_TEXT, "a\xff"), "{\"base64\":\"Yf8=\"}");
    ASSERT_TEXT(written_data(VALUE_BYTES, "abcd"), "{\"base64\":\"YWJjZA==\"}");
    ASSERT_TEXT(written_data(VALUE_DECIMAL, "-0.10E+5"), "-0.10E+5");
    ASSERT_TEXT(written_data(VALUE_DECIMAL, "NaN"), "\"NaN\"");
    ASSERT_TEXT(written_data(VALUE_DECIMAL, "01"), "\"01\"");
}

Test(json_write, lines)
{
    struct change change = {.op = CHANGE_TRUNCATE, .table = &table};
    struct buf out = {0};
    json_write_line(&out, LSN_NONE, 1, &change, 1);
    json_write_line(&out, 7, 1, NULL, 0);
    json_write_line(&out, LSN_MAX, 0, NULL, 0);
    ASSERT_TEXT(buf_text(&out),
                "{\"more\":true,\"changes\":[{\"op\":\"truncate\",\"table\":\"t\"}]}\n"
                "{\"lsn\":7,\"time\":\"1970-01-01T00:00:00.000001Z\"}\n"
                "{\"lsn\":\"9223372036854775807\"}\n");
    buf_free(&out);
}
