/* Keeps the contract of its namesake in targets/large_objects.h. */
#ifndef TARGETS_POSTGRES_LARGE_OBJECTS_H
#define TARGETS_POSTGRES_LARGE_OBJECTS_H

#include "targets/large_objects.h"

bool pg_copy_large_objects(struct target *target, const struct large_object_copy *copy,
                           int64_t *changed, struct error *err);

#endif
