/* What a pgoutput stream has said about its tables and types. Private to the parser. */
#ifndef SOURCES_POSTGRES_RELATIONS_H
#define SOURCES_POSTGRES_RELATIONS_H

#include "base/map.h"
#include "message/wire.h"
#include "sources/postgres/pgoutput.h"

struct relation {
    const struct table *table;
    bool is_truncate_log; /* See truncate_log.h. */
    bool has_key;         /* Its replica identity is an index, and not the whole row. */
    bool is_key[];        /* For each column. */
};

/* Start from `tables` and `types` alone. */
struct relations {
    struct table_set *tables;
    struct pgoutput_types types;
    struct map by_oid;
    struct map spellings;  /* By OID and modifier. */
    struct map sent_names; /* Of types, by OID. */
};

void relations_free(struct relations *relations);

/* Each reads a message from after its first byte. One that is malformed only fails `in`. */
void relations_read_type(struct relations *relations, struct wire *in);
bool relations_read_table(struct relations *relations, struct wire *in, struct error *err);

/* The latest description; NULL if there has been none. */
const struct relation *relations_find(const struct relations *relations, uint32_t oid);

#endif
