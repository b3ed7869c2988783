/* pg_dump puts grants last. But an owner needs its rights while its objects are made, and its code
 * must not find a function open to everyone that the source has closed. No I/O. */
#ifndef TARGETS_POSTGRES_RESTORE_ORDER_H
#define TARGETS_POSTGRES_RESTORE_ORDER_H

#include "targets/postgres/script.h"

/* The indexes of all objects, with grants right after what they are on. The caller frees them. */
size_t *pg_restore_order(const struct pg_script *script);

#endif
