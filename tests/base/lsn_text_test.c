#include "base/lsn_text.h"
#include "base/mem.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <string.h>

Test(lsn_text, what_is_printed_reads_back)
{
    const lsn_t lsns[] = {1, 0xFFFFFFFF, 0x100000000, 0x16B374D848, LSN_MAX};
    for (size_t i = 0; i < 2 * COUNT_OF(lsns); i++) {
        lsn_format_use(i % 2 ? LSN_WAL : LSN_DECIMAL);
        struct lsn_text printed = lsn_text(lsns[i / 2]);
        lsn_t read = LSN_NONE;
        cr_assert(lsn_parse(printed.text, strlen(printed.text), &read), "%s", printed.text);
        cr_assert_eq(read, lsns[i / 2]);
    }
    cr_assert(strcmp(lsn_text(0x16B374D848).text, "16/B374D848") == 0);
}

static void expect(struct lsn_text actual, const char *expected)
{
    cr_expect_str_eq(actual.text, expected);
}

Test(lsn_text, only_a_log_has_distances)
{
    expect(lsn_text_behind(35251432, 35309912, "the source", 2), "LSN 35251432 of 35309912");
    lsn_format_use(LSN_WAL);
    expect(lsn_text_behind(35251432, 35309912, "the source", 0),
           "0/219E4E8, 57 kB behind the source");
    expect(lsn_text_behind(0x10, 0x30, NULL, 1.5), "0/10, 32 bytes and 1.5 s behind 0/30");
    expect(lsn_text_behind(LSN_NONE, 0x30, NULL, 0), "LSN 0/0 of 0/30");
    expect(lsn_text_bytes(10239), "10239 bytes");
    expect(lsn_text_bytes(10240), "10 kB");
    expect(lsn_text_bytes(INT64_C(3) << 30), "3072 MB");
    expect(lsn_text_bytes(LSN_MAX), "8192 PB");
}

static void *print_then_change(void *printed)
{
    *(struct lsn_text *)printed = lsn_text(255);
    lsn_format_use(LSN_DECIMAL);
    return NULL;
}

Test(lsn_text, a_new_thread_follows_the_process_and_cannot_change_another_thread)
{
    lsn_format_use(LSN_WAL);
    struct lsn_text printed;
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, print_then_change, &printed), 0);
    pthread_join(thread, NULL);
    expect(printed, "0/FF");
    expect(lsn_text(255), "0/FF");
}
