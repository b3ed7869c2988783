#include "server/access.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static bool parse_host(const char *text, size_t size, union access_address *address)
{
    char host[INET6_ADDRSTRLEN];
    bool is_v6 = size >= 2 && text[0] == '[' && text[size - 1] == ']';
    if (size >= sizeof host) {
        return false;
    }
    snprintf(host, sizeof host, "%.*s", (int)(is_v6 ? size - 2 : size), is_v6 ? text + 1 : text);
    memset(address, 0, sizeof *address);
    if (is_v6) {
        address->v6.sin6_family = AF_INET6;
        return inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1;
    }
    address->v4.sin_family = AF_INET;
    return inet_pton(AF_INET, strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host,
                     &address->v4.sin_addr) == 1;
}

static bool parse_address(const char *text, union access_address *address)
{
    const char *colon = strrchr(text, ':');
    const char *digits = colon != NULL ? colon + 1 : text;
    int64_t port = 0;
    if (!text_to_int64(digits, strlen(digits), &port) || port < 0 || port > UINT16_MAX ||
        !(colon != NULL ? parse_host(text, (size_t)(colon - text), address)
                        : parse_host("localhost", strlen("localhost"), address))) {
        return false;
    }
    *(address->any.sa_family == AF_INET6 ? &address->v6.sin6_port : &address->v4.sin_port) =
        htons((uint16_t)port);
    return true;
}

bool access_choose_address(const char *text, bool has_token, union access_address *address,
                           struct error *err)
{
    if (!parse_address(text, address)) {
        error_record(err, ERROR_INPUT, "--listen %s is not a numeric address and a port", text);
        return error_hint(err, "write it as 127.0.0.1:7480, [::1]:7480 or 7480");
    }
    if (!has_token && !access_is_loopback(address)) {
        error_record(err, ERROR_INPUT, "--listen %s is open to other machines, and needs a token",
                     text);
        return error_hint(err, "run: (umask 077; set -C; openssl rand -hex 32 >token), and add"
                               " --token-file token");
    }
    return true;
}

bool access_is_loopback(const union access_address *address)
{
    return address->any.sa_family == AF_INET6
               ? memcmp(&address->v6.sin6_addr, &in6addr_loopback, sizeof in6addr_loopback) == 0
               : ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

struct access_address_text access_format_address(const union access_address *address)
{
    struct access_address_text result;
    char host[INET6_ADDRSTRLEN] = "";
    if (address->any.sa_family == AF_INET6) {
        inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host);
        snprintf(result.text, sizeof result.text, "[%s]:%hu", host, ntohs(address->v6.sin6_port));
    } else {
        inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host);
        snprintf(result.text, sizeof result.text, "%s:%hu", host, ntohs(address->v4.sin_port));
    }
    return result;
}

struct access_address_text access_format_host(const union access_address *address)
{
    struct access_address_text result = access_format_address(address);
    result.text[strrchr(result.text, ':') - result.text] = '\0';
    return result;
}

/* Any port will do, since a tunnel changes it. */
bool access_is_local_host(const char *host)
{
    union access_address address;
    return (parse_host(host, strlen(host), &address) ||
            (strchr(host, ':') != NULL && parse_address(host, &address))) &&
           access_is_loopback(&address);
}

bool access_token_matches(const char *token, const char *given)
{
    size_t token_size = strlen(token);
    size_t given_size = strlen(given);
    volatile size_t difference = token_size ^ given_size;
    for (size_t i = 0; i < given_size; i++) {
        difference |= (unsigned char)(given[i] ^ token[i % token_size]);
    }
    return difference == 0;
}
