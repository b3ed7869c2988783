/* Relays TCP connections on loopback, adding half of a round trip in each direction.
 *
 *     delay_proxy SERVER_PORT ROUND_TRIP_MS
 *
 * Prints the port that it listens on. Bytes are delayed, not slowed: any number can be under way.
 * With no delay they take the same path, which makes that the baseline. */
#include "base/clock.h"
#include "base/mem.h"
#include "bench/tool.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 * 1024,
};

struct chunk {
    struct chunk *next;
    int64_t due_us;
    size_t size;
    char data[];
};

struct link {
    int fds[2];
    int64_t delay_us;
    atomic_int started; /* Each of its two threads takes a direction. */
    atomic_int ended;
};

struct direction {
    int from; /* -1 once it has ended. */
    int to;
    struct chunk *first;
    struct chunk **end; /* Where the next one is linked in. */
};

static void receive(struct direction *way, int64_t delay_us)
{
    char data[READ_SIZE];
    ssize_t size = read(way->from, data, sizeof data);
    if (size <= 0) {
        way->from = -1;
        return;
    }
    struct chunk *chunk = mem_alloc(sizeof *chunk + (size_t)size);
    *chunk = (struct chunk){.due_us = clock_monotonic_us() + delay_us, .size = (size_t)size};
    memcpy(chunk->data, data, chunk->size);
    *way->end = chunk;
    way->end = &chunk->next;
}

static void deliver_due(struct direction *way)
{
    while (way->first && way->first->due_us <= clock_monotonic_us()) {
        struct chunk *chunk = way->first;
        way->first = chunk->next;
        if (way->end == &chunk->next) {
            way->end = &way->first;
        }
        if (send(way->to, chunk->data, chunk->size, MSG_NOSIGNAL) != (ssize_t)chunk->size) {
            way->from = -1;
        }
        free(chunk);
    }
}

static bool await_input(const struct direction *way)
{
    struct pollfd input = {.fd = way->from, .events = POLLIN};
    int64_t left_us = way->first ? way->first->due_us - clock_monotonic_us() : 0;
    left_us = left_us > 0 ? left_us : 0;
    struct timespec wait = {left_us / US_PER_SECOND, left_us % US_PER_SECOND * 1000};
    return ppoll(&input, 1, way->first ? &wait : NULL, NULL) > 0;
}

static void *relay(void *context)
{
    struct link *link = context;
    int side = atomic_fetch_add(&link->started, 1);
    struct direction way = {.from = link->fds[side], .to = link->fds[1 - side]};
    way.end = &way.first;
    while (way.from >= 0 || way.first) {
        if (await_input(&way)) {
            receive(&way, link->delay_us);
        }
        deliver_due(&way);
    }
    (void)shutdown(way.to, SHUT_WR);
    if (atomic_fetch_add(&link->ended, 1) == 1) {
        close(link->fds[0]);
        close(link->fds[1]);
        free(link);
    }
    return NULL;
}

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static void start_link(int client, uint16_t port, int64_t delay_us)
{
    struct sockaddr_in address = loopback(port);
    int server = socket(AF_INET, SOCK_STREAM, 0);
    if (client < 0 || server < 0 ||
        connect(server, (struct sockaddr *)&address, sizeof address) != 0) {
        tool_fail("cannot relay a connection to port %d", port);
    }
    struct link *link = mem_alloc(sizeof *link);
    *link = (struct link){.fds = {client, server}, .delay_us = delay_us};
    int on = 1;
    (void)setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    (void)setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    for (int side = 0; side < 2; side++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, relay, link) != 0) {
            tool_fail("cannot start a thread");
        }
        pthread_detach(thread);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        tool_fail("usage: delay_proxy SERVER_PORT ROUND_TRIP_MS");
    }
    uint16_t port = (uint16_t)tool_count(argv[1]);
    int64_t delay_us = strcmp(argv[2], "0") == 0 ? 0 : tool_count(argv[2]) * US_PER_MS / 2;
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) != 0 ||
        listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0) {
        tool_fail("cannot listen on loopback");
    }
    printf("%d\n", ntohs(address.sin_port));
    (void)fflush(stdout);
    for (;;) {
        start_link(accept(listener, NULL, NULL), port, delay_us);
    }
}
