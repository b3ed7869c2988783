/* Puts the logging of schema changes at the source, and takes it away again.
 *
 * The groups of a database share schema lockstep_source and its event triggers. A group has them
 * while its publication is one of all tables. Invariant: whenever there is such a publication, the
 * triggers are there, and every table has a replica identity. */
#ifndef SOURCES_POSTGRES_DDL_INSTALL_H
#define SOURCES_POSTGRES_DDL_INSTALL_H

#include "sources/postgres/connection.h"

/* As in source.h. */
bool pg_source_read_ddl(struct source *base, struct source_ddl *ddl, struct error *err);
char *pg_source_ddl_script(struct source *base);

/* Where updates and deletes are withheld, makes `ddl` due, or gives it the obstacle that remains.
 */
bool ddl_read_withheld(struct pg_source *source, struct source_ddl *ddl, struct error *err);

/* Fails while they are. A slot that is made then lies past the record that would stop capture. */
bool ddl_check_not_withheld(struct pg_source *source, struct error *err);

/* Each may be killed anywhere and called again. */
bool ddl_install(struct pg_source *source, struct error *err);
bool ddl_remove(struct pg_source *source, struct error *err);

/* Gives a replica identity to a table that no trigger has seen, as after EXPLAIN ANALYZE CREATE
 * TABLE AS. */
bool ddl_adopt_unseen(struct pg_source *source, struct error *err);

/* Inside a transaction that puts another publication in its place. Then call ddl_remove. */
bool ddl_unpublish(struct pg_source *source, struct error *err);

/* SQL, given the publication as $1: whether it is one of all tables. */
#define PG_DDL_IS_ON "EXISTS (SELECT FROM pg_publication WHERE pubname = $1 AND puballtables)"

/* The same: whether a trigger has taken updates and deletes out of it. See 3_withhold.sql. */
#define PG_DDL_IS_WITHHELD                                                                         \
    "EXISTS (SELECT FROM pg_publication WHERE pubname = $1 AND puballtables"                       \
    " AND starts_with(obj_description(oid, 'pg_publication'), 'Lockstep withholds'))"

/* The same: whether it and the triggers are as Lockstep left them. */
#define PG_DDL_IS_INTACT                                                                           \
    "(EXISTS (SELECT FROM pg_publication WHERE pubname = $1 AND puballtables AND pubinsert"        \
    " AND (pubupdate AND pubdelete OR " PG_DDL_IS_WITHHELD ") AND pubtruncate AND pubviaroot)"     \
    " AND (SELECT count(*) = 6"                                                                    \
    " FROM pg_event_trigger WHERE starts_with(evtname, '_lockstep_') AND evtenabled = 'A'))"

/* The same: whether the role may call the functions in the schema, and may trust them. */
#define PG_DDL_IS_CALLABLE                                                                         \
    "EXISTS (SELECT FROM pg_namespace n JOIN pg_roles r ON r.oid = nspowner AND rolsuper"          \
    " JOIN pg_proc p ON pronamespace = n.oid AND proname = 'add_group'"                            \
    " WHERE nspname = 'lockstep_source' AND has_schema_privilege(n.oid, 'USAGE')"                  \
    " AND has_function_privilege(p.oid, 'EXECUTE'))"

#endif
