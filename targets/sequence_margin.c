#include "targets/sequence_margin.h"

#include "base/clock.h"

#include <math.h>

/* PostgreSQL writes a record of more than this many bytes for every CACHE + 32 values. */
#define RECORD_BYTES 96
#define VALUES_PER_RECORD 32

#define MIN_UNSEEN_SECONDS 2.0
#define RATE_FACTOR 2.0
#define MAX_MARGIN 4e18

/* The source may have lived on from the sample until now. */
static double steps_by_rate(const struct promotion_request *request,
                            const struct sampled_moment *moment, int64_t rate)
{
    double seconds = (double)(request->now_us - moment->time_us) / (double)US_PER_SECOND;
    return RATE_FACTOR * (double)rate * fmax(seconds, MIN_UNSEEN_SECONDS);
}

/* Not an estimate: the log between the sample and the last transaction received has no room for
 * more, however sudden the burst. */
static double steps_by_log(const struct promotion_request *request,
                           const struct sampled_moment *moment, int64_t cache)
{
    if (cache == 0 || request->received_lsn <= moment->lsn) {
        return 0;
    }
    double records = ceil((double)(request->received_lsn - moment->lsn) / RECORD_BYTES);
    return (records + 1) * ((double)cache + VALUES_PER_RECORD);
}

int64_t sequence_margin(const struct promotion_request *request,
                        const struct sampled_sequence *sampled, int64_t cache)
{
    struct sampled_moment moment;
    if (sampled == NULL || !sample_find_moment(request->samples, &moment)) {
        return request->sequence_gap;
    }
    double steps = steps_by_log(request, &moment, cache);
    if (request->sequence_gap > 0) {
        steps += (double)request->sequence_gap + steps_by_rate(request, &moment, sampled->rate);
    }
    return (int64_t)fmin(steps, MAX_MARGIN);
}
