#include "tests/support/port.h"

#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

int port_reserve(int *holder)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int yes = 1;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert(fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) == 0 &&
                  bind(fd, (struct sockaddr *)&address, size) == 0 &&
                  getsockname(fd, (struct sockaddr *)&address, &size) == 0,
              "cannot reserve a port: %s", strerror(errno));
    *holder = fd;
    return ntohs(address.sin_port);
}

int port_listen(int *listener)
{
    int port = port_reserve(listener);
    cr_assert_eq(listen(*listener, SOMAXCONN), 0);
    return port;
}

void port_make_certificate(void)
{
    RUN_OK(ARGV("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                "-nodes", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout",
                "key.pem", "-out", "certificate.pem"));
}
