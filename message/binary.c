#include "message/binary.h"

#include <stdint.h>

void binary_add_base64(struct buf *out, const char *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        size_t count = size - at < 3 ? size - at : 3;
        uint32_t bits = 0;
        for (size_t i = 0; i < count; i++) {
            bits |= (uint32_t)(unsigned char)bytes[at + i] << (16 - 8 * i);
        }
        char group[] = "====";
        for (size_t i = 0; i <= count; i++) {
            group[i] = digits[(bits >> (18 - 6 * i)) & 63];
        }
        buf_add(out, group, 4);
    }
}

static int base64_digit(char c)
{
    if (c >= 'A' && c <= 'Z') {
        return c - 'A';
    }
    if (c >= 'a' && c <= 'z') {
        return c - 'a' + 26;
    }
    if (c >= '0' && c <= '9') {
        return c - '0' + 52;
    }
    if (c == '+' || c == '-') {
        return 62;
    }
    return c == '/' || c == '_' ? 63 : -1;
}

bool binary_from_base64(const char *text, size_t size, char *bytes, size_t *byte_count)
{
    uint32_t bits = 0;
    unsigned bit_count = 0;
    unsigned padding = 0;
    *byte_count = 0;
    for (size_t i = 0; i < size; i++) {
        int digit = base64_digit(text[i]);
        if (digit >= 0 && padding == 0) {
            bits = bits << 6 | (uint32_t)digit;
            bit_count += 6;
            if (bit_count >= 8) {
                bit_count -= 8;
                bytes[(*byte_count)++] = (char)(bits >> bit_count);
            }
        } else if (text[i] == '=') {
            padding++;
        } else if (text[i] != '\n' && text[i] != '\r') {
            return false;
        }
    }
    /* A last digit alone holds no byte; each "=" stands for two spare bits. */
    return bit_count != 6 && (padding == 0 || padding == bit_count / 2);
}

void binary_add_hex(struct buf *out, const char *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    char *to = buf_reserve(out, 2 * size);
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)bytes[i];
        to[2 * i] = digits[byte >> 4];
        to[2 * i + 1] = digits[byte & 0xF];
    }
    out->size += 2 * size;
}

static int hex_digit(char c)
{
    if (c >= '0' && c <= '9') {
        return c - '0';
    }
    if (c >= 'a' && c <= 'f') {
        return c - 'a' + 10;
    }
    return c >= 'A' && c <= 'F' ? c - 'A' + 10 : -1;
}

bool binary_from_hex(const char *text, size_t size, char *bytes, size_t *byte_count)
{
    size_t at = size >= 2 && text[0] == '\\' && text[1] == 'x' ? 2 : 0;
    *byte_count = 0;
    for (; at + 1 < size; at += 2) {
        int high = hex_digit(text[at]);
        int low = hex_digit(text[at + 1]);
        if (high < 0 || low < 0) {
            return false;
        }
        bytes[(*byte_count)++] = (char)(high * 16 + low);
    }
    return at == size;
}
