#include "base/clock.h"
#include "server/upload.h"

#include <criterion/criterion.h>

static const char piece[64 * 1024];

/* Sends `size` bytes each second. Returns when the client is hung up on, or 100 if it is not. */
static int seconds_borne(size_t first_size, size_t size)
{
    struct upload upload = {0};
    upload_begin(&upload, 0);
    upload_add(&upload, piece, first_size, SIZE_MAX, 0);
    int second = 1;
    for (; second < 100 && second * US_PER_SECOND <= upload.deadline_us; second++) {
        upload_add(&upload, piece, size, SIZE_MAX, second * US_PER_SECOND);
    }
    buf_free(&upload.body);
    return second;
}

Test(upload, a_client_must_keep_up_the_least_rate)
{
    cr_assert_eq(seconds_borne(1, UPLOAD_MIN_BYTES_PER_SECOND), 100);
    cr_assert_lt(seconds_borne(1, UPLOAD_MIN_BYTES_PER_SECOND / 2), 3 * UPLOAD_GRACE_SECONDS);
    cr_assert_eq(seconds_borne(1, 1), UPLOAD_GRACE_SECONDS + 1);
    cr_assert_eq(seconds_borne(sizeof piece, 1), UPLOAD_GRACE_SECONDS + 1);
}

Test(upload, a_body_past_its_limit_is_dropped_and_earns_no_time)
{
    struct upload upload = {0};
    upload_begin(&upload, 0);
    upload_add(&upload, piece, 100, 100, 0);
    cr_assert(!upload.is_too_large && upload.body.size == 100);
    upload_add(&upload, piece, 1, 100, 0);
    upload_add(&upload, piece, 50, 100, US_PER_SECOND / 2);
    cr_assert(upload.is_too_large && upload.body.size == 0);
    cr_assert_eq(upload.deadline_us, US_PER_SECOND);
}
