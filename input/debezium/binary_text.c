#include "input/debezium/binary_text.h"

#include "base/mem.h"
#include "message/binary.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MAX_DECIMAL_BYTES 65536U
#define MAX_SCALE 131072
#define LIMB 1000000000U
#define LIMB_DIGITS 9
#define SRID_FLAG 0x20 /* In the highest byte of a geometry's type. */
#define WKB_HEAD 5U

/* `limbs` are digits in base LIMB, the lowest first. Returns their new count. */
static size_t shift_in(uint32_t *limbs, size_t count, unsigned bits, uint64_t carry)
{
    for (size_t i = 0; i < count || carry > 0; i++) {
        carry += i < count ? (uint64_t)limbs[i] << bits : 0;
        limbs[i] = (uint32_t)(carry % LIMB);
        carry /= LIMB;
        count += i == count;
    }
    return count;
}

/* The lowest digit first, with no zeros at the high end. */
static void add_magnitude_reversed(struct buf *out, struct slice bytes, bool is_negative)
{
    uint32_t *limbs = mem_alloc((bytes.size / 3 + 2) * sizeof *limbs);
    size_t count = 0;
    for (size_t at = 0; at < bytes.size;) {
        uint64_t word = 0;
        unsigned bits = 0;
        for (; bits < 32 && at < bytes.size; bits += 8, at++) {
            word = word << 8 | (unsigned char)(is_negative ? ~bytes.data[at] : bytes.data[at]);
        }
        count = shift_in(limbs, count, bits, word);
    }
    count = shift_in(limbs, count, 0, is_negative);
    for (size_t i = 0; i < count; i++) {
        uint32_t limb = limbs[i];
        for (int digit = 0; i + 1 < count ? digit < LIMB_DIGITS : limb > 0; digit++, limb /= 10) {
            buf_add_char(out, (char)('0' + limb % 10));
        }
    }
    free(limbs);
}

bool binary_text_decimal(struct buf *out, struct slice bytes, int64_t scale)
{
    if (bytes.size == 0 || bytes.size > MAX_DECIMAL_BYTES || scale > MAX_SCALE ||
        scale < -MAX_SCALE) {
        return false;
    }
    bool is_negative = (bytes.data[0] & 0x80) != 0;
    struct buf digits = {0};
    add_magnitude_reversed(&digits, bytes, is_negative);
    buf_add_text(out, is_negative ? "-" : "");
    int64_t count = (int64_t)digits.size;
    scale = count == 0 && scale < 0 ? 0 : scale;
    for (int64_t at = count > scale ? count - 1 : scale; at >= 0 || at >= scale; at--) {
        buf_add(out, at >= 0 && at < count ? &digits.data[at] : "0", 1);
        if (at == scale && scale > 0) {
            buf_add_char(out, '.');
        }
    }
    buf_free(&digits);
    return true;
}

static bool bit_at(struct slice bytes, size_t at)
{
    return at / 8 < bytes.size && ((unsigned char)bytes.data[at / 8] >> (at % 8) & 1) != 0;
}

void binary_text_bits(struct buf *out, struct slice bytes, size_t width)
{
    size_t count = bytes.size * 8;
    while (count > 0 && !bit_at(bytes, count - 1)) {
        count--;
    }
    for (count = count > width ? count : width; count > 0; count--) {
        buf_add_char(out, bit_at(bytes, count - 1) ? '1' : '0');
    }
}

/* It begins with its byte order and its type, after which an SRID goes. */
bool binary_text_geometry(struct buf *out, struct slice wkb, int64_t srid)
{
    if (wkb.size < WKB_HEAD || (unsigned char)wkb.data[0] > 1 || srid < 0 || srid > UINT32_MAX) {
        return false;
    }
    bool is_little = wkb.data[0] == 1;
    char head[WKB_HEAD + 4];
    size_t head_size = WKB_HEAD;
    memcpy(head, wkb.data, WKB_HEAD);
    char *flags = &head[is_little ? 4 : 1];
    if (srid != 0 && (*flags & SRID_FLAG) == 0) {
        *flags |= SRID_FLAG;
        for (int i = 0; i < 4; i++) {
            head[head_size++] = (char)(srid >> (8 * (is_little ? i : 3 - i)));
        }
    }
    size_t start = out->size;
    binary_add_hex(out, head, head_size);
    binary_add_hex(out, wkb.data + WKB_HEAD, wkb.size - WKB_HEAD);
    for (size_t i = start; i < out->size; i++) {
        out->data[i] = (char)toupper((unsigned char)out->data[i]);
    }
    return true;
}
