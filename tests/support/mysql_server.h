/* A throw-away MySQL server on loopback, with its data in the scene. User root has no password.
 * It comes from scripts/install-debezium, and ends with the test. */
#ifndef TESTS_SUPPORT_MYSQL_SERVER_H
#define TESTS_SUPPORT_MYSQL_SERVER_H

/* Returns its port once it takes connections. */
int mysql_server_start(void);

/* The path of MySQL's own client. */
const char *mysql_server_client(void);

#endif
