/* A TCP relay on loopback that stands for the line between two sites, and can be cut. */
#ifndef TESTS_SUPPORT_CABLE_H
#define TESTS_SUPPORT_CABLE_H

enum cable_state {
    CABLE_WHOLE,
    CABLE_CUT,     /* Every connection is closed, new ones too. */
    CABLE_ONE_WAY, /* Requests arrive; an answer closes its connection instead. */
};

struct cable;

/* `url` is http://127.0.0.1:PORT/. */
struct cable *cable_new(const char *url);
void cable_free(struct cable *cable);

/* The same URL, by way of the cable. */
const char *cable_url(const struct cable *cable);

/* For the connections that are made from now on. */
void cable_point(struct cable *cable, const char *url);

/* In force when it returns. */
void cable_set(struct cable *cable, enum cable_state state);

/* A connected socket, for a test that speaks HTTP by hand; -1 if nothing listens. */
int cable_connect(const char *url);

#endif
