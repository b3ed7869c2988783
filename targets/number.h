/* Numbers written in decimal, and which binary types can hold one exactly. No I/O. */
#ifndef TARGETS_NUMBER_H
#define TARGETS_NUMBER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Its value is `digits` times ten to the `exponent`. */
struct number {
    bool negative;
    bool plain;         /* Written with neither a point nor an exponent. */
    size_t digit_count; /* Without leading and trailing zeros: 0 for zero. */
    uint64_t digits;    /* Meaningful up to 19 of them. */
    int64_t exponent;
};

/* Accepts exactly the text that SQLite's numeric affinities convert, white space included. */
bool number_parse(const char *text, size_t size, struct number *number);

bool number_to_int64(const struct number *number, int64_t *integer);

/* Whether the shortest form of `real`, the double nearest to `number`, is that same number. */
bool number_survives_as(const struct number *number, double real);

#endif
