/* Ports on loopback for servers that a test starts. */
#ifndef TESTS_SUPPORT_PORT_H
#define TESTS_SUPPORT_PORT_H

/* A port that the kernel gives to nobody else while *holder is open. Connections to it are refused
 * until a server listens there, with SO_REUSEADDR. */
int port_reserve(int *holder);

#endif
