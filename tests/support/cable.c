#include "tests/support/cable.h"

#include "base/mem.h"
#include "tests/support/port.h"
#include "tests/support/scene.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MOST_SOCKETS = 128,
    TURN_MS = 10,
};

struct cable {
    const char *url;
    pthread_t thread;
    /* Clients at even places, each followed by its server; and last the listener. */
    struct pollfd sockets[MOST_SOCKETS + 1];
    atomic_int port;
    atomic_int wanted;
    atomic_int state;
    atomic_bool ending;
};

static int port_of(const char *url)
{
    return (int)strtol(strrchr(url, ':') + 1, NULL, 10);
}

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static int connect_to(int port)
{
    struct sockaddr_in address = loopback(port);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

int cable_connect(const char *url)
{
    return connect_to(port_of(url));
}

static void hang_up(struct cable *cable, size_t place)
{
    struct pollfd *pair = &cable->sockets[place - place % 2];
    for (int side = 0; side < 2; side++) {
        if (pair[side].fd >= 0) {
            close(pair[side].fd);
        }
        pair[side] = (struct pollfd){.fd = -1};
    }
}

static void take_call(struct cable *cable)
{
    const int on = 1;
    size_t place = 0;
    while (place < MOST_SOCKETS - 2 && cable->sockets[place].fd >= 0) {
        place += 2;
    }
    hang_up(cable, place);
    int fds[] = {accept4(cable->sockets[MOST_SOCKETS].fd, NULL, NULL, SOCK_CLOEXEC),
                 cable->state != CABLE_CUT ? connect_to(cable->port) : -1};
    for (size_t side = 0; side < 2; side++) {
        cable->sockets[place + side] = (struct pollfd){.fd = fds[side], .events = POLLIN};
        if (fds[side] >= 0) {
            (void)setsockopt(fds[side], IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
        }
    }
    if (fds[0] < 0 || fds[1] < 0) {
        hang_up(cable, place);
    }
}

static bool pass_on(struct cable *cable, size_t place)
{
    char data[64 * 1024];
    ssize_t size = read(cable->sockets[place].fd, data, sizeof data);
    return size > 0 && (place % 2 == 0 || cable->state != CABLE_ONE_WAY) &&
           send(cable->sockets[place ^ 1].fd, data, (size_t)size, MSG_NOSIGNAL) == size;
}

static void *relay(void *context)
{
    struct cable *cable = context;
    while (!cable->ending) {
        (void)poll(cable->sockets, COUNT_OF(cable->sockets), TURN_MS);
        cable->state = cable->wanted;
        for (size_t i = 0; i < MOST_SOCKETS; i++) {
            if (cable->state == CABLE_CUT ||
                (cable->sockets[i].revents != 0 && !pass_on(cable, i))) {
                hang_up(cable, i);
            }
        }
        if (cable->sockets[MOST_SOCKETS].revents != 0) {
            take_call(cable);
        }
    }
    return NULL;
}

struct cable *cable_new(const char *url)
{
    struct cable *cable = mem_zeroed(1, sizeof *cable);
    int listener;
    int port = port_listen(&listener);
    for (size_t i = 0; i < MOST_SOCKETS; i++) {
        cable->sockets[i].fd = -1;
    }
    cable->sockets[MOST_SOCKETS] = (struct pollfd){.fd = listener, .events = POLLIN};
    cable->url = scene_format("http://127.0.0.1:%d/", port);
    cable_point(cable, url);
    cr_assert_eq(pthread_create(&cable->thread, NULL, relay, cable), 0);
    return cable;
}

void cable_free(struct cable *cable)
{
    cable_set(cable, CABLE_CUT);
    cable->ending = true;
    pthread_join(cable->thread, NULL);
    close(cable->sockets[MOST_SOCKETS].fd);
    free(cable);
}

const char *cable_url(const struct cable *cable)
{
    return cable->url;
}

void cable_point(struct cable *cable, const char *url)
{
    cable->port = port_of(url);
}

void cable_set(struct cable *cable, enum cable_state state)
{
    cable->wanted = (int)state;
    AWAIT(cable->state == (int)state);
}
