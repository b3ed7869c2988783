/* Which changes of a round have to wait for the rounds before it. */
#include "applier/schedule/planner.h"

#include "tests/support/applying.h"

enum {
    KEYED,
    TWO_KEYS,
    KEYLESS,
    TRIGGERED,
};

static const struct ordering orderings[] = {
    [KEYED] = {.identity = 1, .part_count = 1, .parts = {{0, true}}},
    [TWO_KEYS] = {.identity = 2,
                  .parts = {{0, true}, {1, true}},
                  .index_count = 2,
                  .index_sizes = {1, 1}},
    [KEYLESS] = {.identity = 3},
    [TRIGGERED] = {.identity = 4, .reacts = true},
};

static struct planner *planner;

static void start(void)
{
    planner = planner_new();
    planner_open(planner, 100);
}

static void stop(void)
{
    planner_free(planner);
}

TestSuite(planner, .init = start, .fini = stop);

static bool is_tail(size_t table, enum change_op op, const struct value *key,
                    const struct value *row)
{
    return planner_add(planner, &(struct change){.op = op, .key = key, .row = row},
                       &orderings[table], table);
}

#define HEAD(table, op, key, row) cr_assert_not(is_tail(table, CHANGE_##op, key, row))
#define TAIL(table, op, key, row) cr_assert(is_tail(table, CHANGE_##op, key, row))

Test(planner, a_row_waits_for_each_open_round_that_writes_it)
{
    HEAD(KEYED, INSERT, NULL, ROW(INT(1)));
    HEAD(KEYED, UPDATE, ROW(INT(1)), ROW(INT(2)));
    planner_open(planner, 100);
    HEAD(KEYED, DELETE, ROW(INT(3)), NULL);
    planner_open(planner, 100);
    TAIL(KEYED, INSERT, NULL, ROW(TEXT("1")));
    TAIL(KEYED, INSERT, NULL, ROW(INT(3)));
    HEAD(KEYED, INSERT, NULL, ROW(INT(4)));
    HEAD(TWO_KEYS, INSERT, NULL, ROW(INT(1), INT(2)));
    planner_close(planner, 0);
    planner_open(planner, 100);
    HEAD(KEYED, DELETE, ROW(INT(2)), NULL);
    TAIL(KEYED, DELETE, ROW(INT(1)), NULL);
}

Test(planner, what_follows_a_change_in_the_tail_joins_it)
{
    HEAD(KEYED, UPDATE, ROW(INT(1)), ROW(INT(1)));
    planner_open(planner, 100);
    TAIL(KEYED, UPDATE, ROW(INT(1)), ROW(INT(2)));
    TAIL(KEYED, UPDATE, ROW(INT(2)), ROW(INT(3)));
    TAIL(KEYED, DELETE, ROW(INT(3)), NULL);
    HEAD(KEYED, DELETE, ROW(INT(4)), NULL);
}

Test(planner, without_keys_only_inserts_pass_each_other)
{
    HEAD(KEYLESS, INSERT, NULL, ROW(INT(1)));
    HEAD(KEYED, INSERT, NULL, ROW(INT(1)));
    planner_open(planner, 100);
    HEAD(KEYLESS, INSERT, NULL, ROW(INT(1)));
    TAIL(KEYLESS, DELETE, ROW(INT(2)), NULL);
    TAIL(KEYLESS, INSERT, NULL, ROW(INT(3)));
    HEAD(KEYED, DELETE, ROW(INT(2)), NULL);
    TAIL(KEYED, DELETE, ROW({0}, INT(7)), NULL);
    TAIL(KEYED, DELETE, ROW(INT(3)), NULL);
}

Test(planner, a_second_unique_value_waits_as_a_key_does)
{
    HEAD(TWO_KEYS, UPDATE, ROW(INT(1)), ROW(INT(1), INT(10)));
    HEAD(TWO_KEYS, INSERT, NULL, ROW(INT(2), NIL));
    planner_open(planner, 100);
    TAIL(TWO_KEYS, UPDATE, ROW(INT(3)), ROW(INT(3), INT(10)));
    HEAD(TWO_KEYS, UPDATE, ROW(INT(10)), ROW(INT(10), INT(1)));
    HEAD(TWO_KEYS, INSERT, NULL, ROW(INT(4), NIL));
    HEAD(TWO_KEYS, DELETE, ROW(INT(5)), NULL);
    planner_open(planner, 100);
    HEAD(TWO_KEYS, UPDATE, ROW(INT(7)), ROW(INT(7), INT(70)));
    TAIL(TWO_KEYS, UPDATE, ROW(INT(8)), ROW(INT(8)));
    planner_close(planner, 2);
    planner_open(planner, 100);
    TAIL(TWO_KEYS, INSERT, NULL, ROW(INT(6), INT(60)));
}

Test(planner, updates_are_parted_from_inserts_where_order_is_kept)
{
    HEAD(TWO_KEYS, INSERT, NULL, ROW(INT(1), INT(10)));
    planner_open(planner, 100);
    HEAD(TWO_KEYS, UPDATE, ROW(INT(2)), ROW(INT(2), INT(20)));
    HEAD(TWO_KEYS, INSERT, NULL, ROW(INT(3), INT(30)));
    TAIL(TWO_KEYS, UPDATE, ROW(INT(4)), ROW(INT(4), INT(40)));
    HEAD(TWO_KEYS, INSERT, NULL, ROW(INT(5), INT(50)));
    TAIL(TWO_KEYS, INSERT, NULL, ROW(INT(6), INT(40)));
    HEAD(KEYED, INSERT, NULL, ROW(INT(1)));
    HEAD(KEYED, UPDATE, ROW(INT(2)), ROW(INT(2)));
}

Test(planner, after_a_conflict_second_keys_are_not_relied_on)
{
    planner_note_conflict(planner);
    HEAD(TWO_KEYS, UPDATE, ROW(INT(1)), ROW(INT(1), INT(10)));
    HEAD(KEYED, DELETE, ROW(INT(1)), NULL);
    planner_open(planner, 100);
    TAIL(TWO_KEYS, UPDATE, ROW(INT(2)), ROW(INT(2), INT(20)));
    HEAD(KEYED, DELETE, ROW(INT(2)), NULL);
}

Test(planner, nothing_passes_a_trigger_or_a_truncate)
{
    HEAD(KEYED, INSERT, NULL, ROW(INT(1)));
    TAIL(TRIGGERED, INSERT, NULL, ROW(INT(1)));
    TAIL(KEYED, INSERT, NULL, ROW(INT(2)));
    planner_open(planner, 100);
    TAIL(KEYLESS, INSERT, NULL, ROW(INT(1)));
    planner_close(planner, 0);
    planner_open(planner, 100);
    HEAD(KEYED, INSERT, NULL, ROW(INT(3)));
    TAIL(TWO_KEYS, TRUNCATE, NULL, NULL);
    TAIL(KEYED, INSERT, NULL, ROW(INT(4)));
}
