/* Where the server may listen, and whom it answers. No I/O. */
#ifndef SERVER_ACCESS_H
#define SERVER_ACCESS_H

#include "base/error.h"

#include <netinet/in.h>
#include <sys/socket.h>

union access_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct access_address_text {
    char text[INET6_ADDRSTRLEN + 8];
};

/* Reads IPV4:PORT, [IPV6]:PORT, localhost:PORT or PORT. Any address but loopback is refused unless
 * `has_token`. Names are not looked up, so what was checked is what is bound. */
bool access_choose_address(const char *text, bool has_token, union access_address *address,
                           struct error *err);
bool access_is_loopback(const union access_address *address);
struct access_address_text access_format_address(const union access_address *address);

/* Without the port. */
struct access_address_text access_format_host(const union access_address *address);

/* Whether a Host header names this machine in a way that no other site's DNS can imitate. */
bool access_is_local_host(const char *host);

/* Takes a time that does not depend on how much of `given` is right. */
bool access_token_matches(const char *token, const char *given);

#endif
