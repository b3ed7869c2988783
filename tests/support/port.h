/* Ports on loopback, and a certificate, for servers that a test starts. */
#ifndef TESTS_SUPPORT_PORT_H
#define TESTS_SUPPORT_PORT_H

/* A port that the kernel gives to nobody else while *holder is open. Connections to it are refused
 * until a server listens there, with SO_REUSEADDR. */
int port_reserve(int *holder);

/* The same, and it takes connections, which nobody answers until the test accepts them. */
int port_listen(int *listener);

/* Makes certificate.pem and key.pem in the scene, for a server on loopback. */
void port_make_certificate(void);

#endif
