#include "db/stall.h"

enum {
    DEFAULT_MS = 20000,
    SHORTEST_MS = 3000,
};

static int limit_ms = DEFAULT_MS;

void stall_set_limit(int timeout_ms)
{
    limit_ms = timeout_ms > SHORTEST_MS ? timeout_ms : SHORTEST_MS;
}

int stall_limit_ms(void)
{
    return limit_ms;
}
