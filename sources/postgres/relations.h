/* What a pgoutput stream has said about its tables and types. Private to the parser. */
#ifndef SOURCES_POSTGRES_RELATIONS_H
#define SOURCES_POSTGRES_RELATIONS_H

#include "base/map.h"
#include "message/wire.h"
#include "sources/postgres/pgoutput.h"

enum relation_use {
    RELATION_REPLICATED,
    RELATION_OMITTED,
    RELATION_TRUNCATE_LOG, /* See truncate_log.h. */
    RELATION_DDL_LOG,      /* See ddl/log_reader.h. */
};

struct relation {
    const struct table *table;
    enum relation_use use;
    bool has_key;  /* Its replica identity is an index, and not the whole row. */
    size_t width;  /* How many values the source sends, of which `table` may lack some. */
    bool *is_kept; /* For each of those; it points into this block. */
    bool is_key[]; /* For each column of `table`. */
};

/* Start from `tables` and `types` alone. */
struct relations {
    struct table_set *tables;
    struct pgoutput_types types;
    struct pgoutput_filter filter; /* Or all zero. */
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
