#include "coordinator/rules/column_order.h"

#include "base/buf.h"
#include "base/text.h"
#include "message/column_splits.h"

#include <string.h>

struct place {
    const char *name;
    bool is_listed;
    bool is_namesake;
};

struct order {
    struct place *items;
    size_t count;
    size_t listed_end; /* Just past the last that is listed. */
};

static bool has_listed_name(const struct column_list *list, const char *column)
{
    bool has = false;
    for (size_t i = 0; !has && i < list->count; i++) {
        has = column_list_same_name(list, list->items[i].name, column);
    }
    return has;
}

void column_order_describe_streamed(const struct column_list *list, const struct table *table,
                                    struct facts *orders)
{
    struct buf text = {0};
    const struct column_list splits = column_splits_of_all(list, &orders->arena);
    for (size_t i = 0; i < table->column_count; i++) {
        const char *name = table->columns[i].name;
        int mark = has_listed_name(&splits, name) ? '?' : '-';
        buf_add_format(&text, "\n%c%s", column_list_has(list, table->name, name) ? '+' : mark,
                       name);
    }
    facts_add(orders, (struct fact){FACT_LISTED_ORDER, "", table->name, buf_text(&text)});
    buf_free(&text);
}

static struct order parse(const char *text, struct arena *arena)
{
    struct order order = {arena_alloc(arena, strlen(text) + 1, sizeof *order.items), 0, 0};
    for (char *line = strchr(arena_strdup(arena, text), '\n'); line != NULL && line[1] != '\0';
         line = strchr(line + 2, '\n')) {
        *line = '\0';
        order.items[order.count++] = (struct place){line + 2, line[1] == '+', line[1] == '?'};
        order.listed_end = line[1] == '+' ? order.count : order.listed_end;
    }
    return order;
}

/* `count` if it has none. */
static size_t place_of(const struct order *order, const char *name)
{
    size_t i = 0;
    while (i < order->count && !text_equal(order->items[i].name, name)) {
        i++;
    }
    return i;
}

/* Whether the unlisted column at `place` has passed a listed one. If that has a new name, all there
 * is to go by is whether this one stands where a listed one stood. */
static bool has_passed_listed(const struct order *then, const struct order *now, size_t place)
{
    size_t earlier = place_of(then, now->items[place].name);
    bool is_in_its_place = place < then->count && then->items[place].is_listed;
    bool has_passed = false;
    for (size_t i = 0; i < now->count; i++) {
        if (now->items[i].is_listed) {
            size_t was = place_of(then, now->items[i].name);
            has_passed |= was == then->count ? is_in_its_place : (place < i) != (earlier < was);
        }
    }
    return has_passed;
}

const char *column_order_find_suspect(const char *then_text, const char *now_text,
                                      struct arena *arena)
{
    const struct order then = parse(then_text, arena);
    const struct order now = parse(now_text, arena);
    for (size_t i = 0; i < now.count; i++) {
        size_t earlier = place_of(&then, now.items[i].name);
        bool is_suspect = earlier == then.count
                              ? i < then.listed_end || (i < now.listed_end && then.count > 0) ||
                                    now.items[i].is_namesake
                              : then.items[earlier].is_listed || has_passed_listed(&then, &now, i);
        if (is_suspect && !now.items[i].is_listed) {
            return now.items[i].name;
        }
    }
    return NULL;
}

bool column_order_may_be_another(const char *then_text, const char *now_text, struct arena *arena)
{
    const struct order then = parse(then_text, arena);
    const struct order now = parse(now_text, arena);
    size_t kept = 0;
    for (size_t i = 0; i < now.count; i++) {
        kept += place_of(&then, now.items[i].name) < then.count;
    }
    return now.listed_end == 0 && kept < now.count && (then.count == 0 || kept < then.count);
}
