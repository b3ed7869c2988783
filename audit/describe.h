/* A database's schema as facts, in the same words at a source and at a target. They hold no OID,
 * and depend on no session setting. Lockstep's own objects are left out.
 *
 * A fact's kind is one of ignore_objects' (message/object_list.h), or one of those below. Its
 * parent is the name of a table, view, sequence, function or type; or SCHEMA_PREFIX and a schema's.
 * A value that could hold a secret, such as a setting's or a function's body, is given as a hash.
 */
#ifndef AUDIT_DESCRIBE_H
#define AUDIT_DESCRIBE_H

#include "db/sql.h"
#include "message/facts.h"

#define SCHEMA_PREFIX "schema "

/* The one fact of this kind has no name, and "postgresql" or "sqlite" as its value. */
#define FACT_DIALECT "dialect"

/* A table's columns in their order. Its name is the same wherever the table has the same columns.
 */
#define FACT_COLUMN_ORDER "column_order"

/* A key, unique constraint or index that the other kind of database can have too. Its value is its
 * quoted columns in parentheses, after "UNIQUE " if it is. */
#define FACT_PORTABLE_INDEX "portable_index"

/* A column that a sequence numbers, with the name of that as in message/sequence.h. */
#define FACT_PORTABLE_IDENTITY "portable_identity"

/* What a role is to the user that Lockstep connects as. */
#define FACT_ROLE "role"
#define ROLE_IS_SELF "self"
#define ROLE_IS_OTHER "other"

/* A table that a queue can claim. Only source_describe gives these. */
#define FACT_REPLICABLE "replicable"

/* The kind of fact for an object of this kind that the source once had; NULL if those are not
 * remembered. No description has such facts: coordinator/fact_history.c stores them. */
const char *audit_former_kind(const char *kind);

/* Whether a source's sorted facts have the object, or remember it. */
bool audit_had(const struct facts *stored, const struct fact *object);

/* Every kind that a description can have, in the order in which differences are reported. */
extern const char *const audit_kinds[];
extern const size_t audit_kind_count;

/* One for each kind of database. Its source and its target name it among their operations. */
extern const struct describer postgres_describer;
extern const struct describer sqlite_describer;

/* None of these calls may be made inside a transaction. */

/* A number that changes whenever the description does. Cheap, and waits for no table's lock. */
bool audit_stamp(const struct describer *describer, struct sql *db, int64_t *stamp,
                 struct error *err);

/* Fills empty `facts`, sorted. An object that stays locked for `timeout_ms` is ERROR_HELD. */
bool audit_describe(const struct describer *describer, struct sql *db, int timeout_ms,
                    struct facts *facts, struct error *err);

/* Adds a fact for each generated column of a table, whose value is the column's type. */
bool audit_list_generated(const struct describer *describer, struct sql *db, struct facts *columns,
                          struct error *err);

#endif
