#include "base/arena.h"
#include "base/buf.h"
#include "base/map.h"
#include "base/mem.h"
#include "tests/support/scene.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

Test(buf, formats_at_every_length)
{
    for (int width = 1; width < 300; width++) {
        struct buf buf = {0};
        buf_add_format(&buf, "%*d", width, 7);
        cr_assert(strlen(buf_text(&buf)) == (size_t)width && buf.data[width - 1] == '7');
        buf_free(&buf);
    }
}

Test(buf, quotes_consumes_and_hands_over)
{
    struct buf buf = {0};
    ASSERT_TEXT(buf_text(&buf), "");
    buf_add_text(&buf, "drop ");
    buf_add_quoted(&buf, "a\"b'c", '"');
    buf_consume(&buf, 5);
    char *text = buf_take(&buf);
    ASSERT_TEXT(text, "\"a\"\"b'c\"");
    cr_assert_null(buf.data);
    free(text);
}

Test(arena, gives_zeroed_aligned_memory_also_after_a_reset)
{
    struct arena arena = {0};
    for (int round = 0; round < 2; round++) {
        const char *first = arena_strdup(&arena, "kept");
        for (size_t size = 1; size < 200000; size = size * 3 / 2 + 1) {
            char *memory = arena_alloc(&arena, size, 1);
            cr_assert((uintptr_t)memory % alignof(max_align_t) == 0);
            cr_assert(memory[0] == 0 && memory[size - 1] == 0);
            memset(memory, 'x', size);
        }
        ASSERT_TEXT(first, "kept");
        arena_reset(&arena);
    }
    arena_free(&arena);
}

Test(map, keeps_every_key_as_it_grows)
{
    static int values[1000];
    struct map map = {0};
    cr_assert_null(map_get(&map, "", 0));
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        map_put(&map, &i, sizeof i, &values[i]);
    }
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        cr_assert(map_get(&map, &i, sizeof i) == &values[i]);
    }
    cr_assert_null(map_put(&map, "", 0, &values[0]));
    cr_assert(map_put(&map, "", 0, &values[1]) == &values[0]);
    cr_assert(map.count == COUNT_OF(values) + 1);
    map_free(&map, NULL);
}
