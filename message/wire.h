/* Reading bytes within bounds, and the integers that frames are built from: see
 * docs/internals/formats.md. */
#ifndef MESSAGE_WIRE_H
#define MESSAGE_WIRE_H

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define VARINT_MAX_SIZE ((size_t)10)

/* Each writer is given enough room, and returns the end of what it wrote. */

static inline char *wire_put_varint(char *out, uint64_t number)
{
    while (number >= 0x80) {
        *out++ = (char)(number | 0x80);
        number >>= 7;
    }
    *out++ = (char)number;
    return out;
}

static inline char *wire_put_signed(char *out, int64_t number)
{
    uint64_t doubled = (uint64_t)number << 1;
    return wire_put_varint(out, number < 0 ? ~doubled : doubled);
}

static inline char *wire_put_fixed(char *out, uint64_t number)
{
    uint64_t stored = htole64(number);
    memcpy(out, &stored, sizeof stored);
    return out + sizeof stored;
}

static inline uint64_t wire_fixed_at(const char *bytes)
{
    uint64_t stored;
    memcpy(&stored, bytes, sizeof stored);
    return le64toh(stored);
}

/* Bytes being read. Failure is sticky: reads then give zeros, and callers check once at the end. */
struct wire {
    const char *at;
    size_t left;
    bool failed;
};

static inline void wire_fail(struct wire *in)
{
    in->failed = true;
    in->left = 0;
}

/* Steps over `size` bytes and returns them; NULL if there are not so many. */
static inline const char *wire_take(struct wire *in, uint64_t size)
{
    if (size > in->left) {
        wire_fail(in);
        return NULL;
    }
    const char *bytes = in->at;
    in->at += size;
    in->left -= (size_t)size;
    return bytes;
}

static inline uint8_t wire_byte(struct wire *in)
{
    const char *byte = wire_take(in, 1);
    return byte ? (uint8_t)*byte : 0;
}

static inline uint64_t wire_varint(struct wire *in)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 63; shift += 7) {
        uint8_t byte = wire_byte(in);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            return number;
        }
    }
    uint8_t top = wire_byte(in);
    if (top > 1) {
        wire_fail(in);
        return 0;
    }
    return number | (uint64_t)top << 63;
}

static inline int64_t wire_signed(struct wire *in)
{
    uint64_t number = wire_varint(in);
    return (int64_t)(number & 1 ? ~(number >> 1) : number >> 1);
}

static inline uint64_t wire_fixed(struct wire *in)
{
    const char *bytes = wire_take(in, sizeof(uint64_t));
    return bytes ? wire_fixed_at(bytes) : 0;
}

#endif
