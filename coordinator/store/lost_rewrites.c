#include "coordinator/store/lost_rewrites.h"

#include "coordinator/store/source_facts.h"

#include <inttypes.h>
#include <stdlib.h>

#define FACT_REWRITES "rewrites"

int64_t lost_rewrites_find(const struct facts *facts)
{
    const struct fact *fact = facts_find(facts, FACT_REWRITES, "", "");
    return fact != NULL ? strtoll(fact->value, NULL, 10) : 0;
}

void lost_rewrites_add(struct facts *facts, int64_t count)
{
    facts_add(facts,
              (struct fact){FACT_REWRITES, "", "", arena_format(&facts->arena, "%" PRId64, count)});
}

bool lost_rewrites_read(struct control *control, const char *group, int64_t *count,
                        struct error *err)
{
    static const char *const kinds[] = {FACT_REWRITES};
    struct facts facts = {0};
    bool ok = source_facts_read(control, group, kinds, 1, &facts, err);
    *count = lost_rewrites_find(&facts);
    facts_free(&facts);
    return ok;
}

bool lost_rewrites_write(struct control *control, const char *group, int64_t count,
                         struct error *err)
{
    struct facts facts = {0};
    lost_rewrites_add(&facts, count);
    bool ok =
        source_facts_write(control, group, &(struct facts_change){facts.items, .count = 1}, err);
    facts_free(&facts);
    return ok;
}
