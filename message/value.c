#include "message/value.h"

#include <string.h>

bool value_is_same(const struct value *a, const struct value *b)
{
    if (a->kind != b->kind) {
        return false;
    }
    switch (a->kind) {
    case VALUE_INT:
        return a->integer == b->integer;
    case VALUE_BOOL:
        return a->boolean == b->boolean;
    case VALUE_FLOAT:
        return false; /* Zeros of either sign match each other, yet differ. */
    case VALUE_DECIMAL:
    case VALUE_TEXT:
    case VALUE_BYTES:
        return a->size == b->size && memcmp(a->data, b->data, a->size) == 0;
    default:
        return true;
    }
}

bool value_spells(const struct value *value, const char *text)
{
    return value->size == strlen(text) && memcmp(value->data, text, value->size) == 0;
}
