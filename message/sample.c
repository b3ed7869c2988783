#include "message/sample.h"

#include "base/text.h"

#include <string.h>

static const char *value_of(const struct facts *facts, const char *kind, const char *name)
{
    const struct fact *fact = facts_find(facts, kind, "", name);
    return fact != NULL ? fact->value : NULL;
}

bool sample_find_moment(const struct facts *facts, struct sampled_moment *moment)
{
    const char *text = value_of(facts, FACT_SAMPLED, "");
    return fact_take_number(&text, &moment->lsn) && fact_take_number(&text, &moment->time_us);
}

bool sample_find_sequence(const struct facts *facts, const char *name,
                          struct sampled_sequence *sequence)
{
    const char *text = value_of(facts, FACT_SEQUENCE, name);
    return fact_take_number(&text, &sequence->last) &&
           fact_take_number(&text, &sequence->is_used) && fact_take_number(&text, &sequence->rate);
}

bool sample_find_copied(const struct facts *facts, lsn_t *lsn, const char **stamp)
{
    *stamp = value_of(facts, FACT_LARGE_OBJECTS_COPIED, "");
    return fact_take_number(stamp, lsn);
}

bool sample_same_large_objects(const char *a, const char *b)
{
    if (a == NULL || b == NULL) {
        return a == b;
    }
    size_t size = strcspn(a, SAMPLE_PAGES_MARK);
    return size == strcspn(b, SAMPLE_PAGES_MARK) && strncmp(a, b, size) == 0 &&
           (a[size] == '\0' || b[size] == '\0' || text_equal(a, b));
}

bool sample_has_new_large_objects(const struct facts *facts)
{
    const char *now = value_of(facts, FACT_LARGE_OBJECTS, "");
    struct sampled_moment moment = {0};
    lsn_t copied_lsn = LSN_NONE;
    const char *copied = NULL;
    if (!sample_find_copied(facts, &copied_lsn, &copied)) {
        return now != NULL && now[0] != '\0';
    }
    /* A sample from before the copy says nothing about it. */
    (void)sample_find_moment(facts, &moment);
    return moment.lsn >= copied_lsn && !sample_same_large_objects(now, copied);
}
