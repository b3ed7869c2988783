#include "tests/support/receiver.h"

#include "base/buf.h"
#include "base/text.h"
#include "tests/support/port.h"
#include "tests/support/scene.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int listener = -1;

const char *receiver_start(void)
{
    int port = port_listen(&listener);
    setenv("no_proxy", "*", 1);
    return scene_format("http://127.0.0.1:%d" RECEIVER_PATH, port);
}

bool receiver_has_request(void)
{
    return poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, 0) > 0;
}

void receiver_drop(void)
{
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    cr_assert_geq(fd, 0);
    close(fd);
}

/* NULL until all of it has arrived. */
static const char *body_of(const char *request)
{
    static const char header[] = "Content-Length: ";
    const char *end = strstr(request, "\r\n\r\n");
    const char *length = strstr(request, header);
    bool whole = end != NULL && length != NULL &&
                 strlen(end + 4) >= strtoul(length + strlen(header), NULL, 10);
    return whole ? end + 4 : NULL;
}

const char *receiver_take(int status)
{
    AWAIT(receiver_has_request());
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    cr_assert_geq(fd, 0);
    struct buf request = {0};
    while (body_of(buf_text(&request)) == NULL) {
        char chunk[4096];
        ssize_t size = read(fd, chunk, sizeof chunk);
        cr_assert_gt(size, 0, "the request ends after: %s", buf_text(&request));
        buf_add(&request, chunk, (size_t)size);
    }
    const char *text = scene_format("%s", buf_text(&request));
    buf_free(&request);
    cr_assert(text_starts_with(text, "POST " RECEIVER_PATH " "), "%s", text);
    ASSERT_CONTAINS(text, "Content-Type: application/json");
    const char *answer = scene_format(
        "HTTP/1.1 %d X\r\nLocation: /elsewhere\r\nContent-Length: 2\r\n\r\nok", status);
    (void)send(fd, answer, strlen(answer), MSG_NOSIGNAL);
    close(fd);
    return body_of(text);
}
