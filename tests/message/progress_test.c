#include "message/progress.h"
#include "tests/support/scene.h"

Test(progress, agrees_with_a_bitmap)
{
    scene_seed(1);
    for (int round = 0; round < 200; round++) {
        struct progress progress = {0};
        uint64_t expected = 0;
        for (int step = 0; step < 30; step++) {
            lsn_t after = (lsn_t)scene_random(56);
            lsn_t size = (lsn_t)scene_random(6);
            progress_add(&progress, (struct lsn_range){after, after + size});
            expected |= ((UINT64_C(1) << size) - 1) << (after + 1);
            uint64_t actual = 0;
            for (lsn_t lsn = 1; lsn < 64; lsn++) {
                actual |= (uint64_t)progress_contains(&progress, lsn) << lsn;
            }
            cr_assert_eq(actual, expected);
            for (size_t i = 0; i < progress.range_count; i++) {
                cr_assert_gt(progress.ranges[i].after,
                             i > 0 ? progress.ranges[i - 1].through : progress.watermark);
            }
        }
        progress_free(&progress);
    }
}
