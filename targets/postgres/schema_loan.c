#include "targets/postgres/schema_loan.h"

/* The names in schema `n`. Indexes are not among them. */
#define NAMES                                                                                      \
    "ARRAY(SELECT pg_describe_object(classid, objid, 0) FROM pg_depend"                            \
    " WHERE refclassid = 'pg_namespace'::regclass AND refobjid = n.oid)"

/* No row if role $1 lacks nothing in schema $2. */
static const char loan_query[] =
    "SELECT format('GRANT %s ON SCHEMA %I TO %I;', rights, nspname, $1::text),"
    " format('REVOKE %s ON SCHEMA %I FROM %I;', rights, nspname, $1::text),"
    " pg_has_role(nspowner, 'USAGE'), CASE WHEN $3::int8 >= 0 THEN " NAMES "::text END"
    " FROM pg_namespace n, LATERAL (SELECT string_agg(p, ', ') FROM "
    "unnest('{USAGE,CREATE}'::text[]) p"
    "  WHERE NOT has_schema_privilege($1::text::name, n.oid, p)) lacking (rights)"
    " WHERE nspname = $2::text AND rights IS NOT NULL";

static const char added_query[] =
    "SELECT count(*) FROM pg_namespace n,"
    " LATERAL (SELECT unnest(" NAMES ") EXCEPT SELECT unnest($2::text::text[])) added"
    " WHERE nspname = $1::text";

static bool check_use(struct sql *db, const struct pg_schema_loan *loan, const char *names,
                      struct error *err)
{
    int64_t added = 0;
    return names == NULL ||
           (sql_query_int(db, added_query, SQL_ARGS(sql_text(loan->schema), sql_text(names)),
                          &added, err) &&
            (added <= loan->new_objects ||
             error_set(err, ERROR_FAILED,
                       "code of role %s has created or renamed an object in schema %s, where that "
                       "role may create nothing",
                       loan->role, loan->schema)));
}

bool pg_attempt_with_loan(struct sql *db, const struct pg_schema_loan *loan, const char *statement,
                          struct pg_refusal *refusal, struct error *err)
{
    struct sql_rows *lack = sql_query(
        db, loan_query,
        SQL_ARGS(sql_text(loan->role), sql_text(loan->schema), sql_int(loan->new_objects)), err);
    bool lacks = sql_rows_next(lack);
    bool lends = lacks && sql_rows_int(lack, 2) != 0;
    bool ok = lack != NULL && (!lends || sql_script(db, sql_rows_text(lack, 0), err)) &&
              pg_attempt(db, statement, refusal, err) &&
              (!lends || (sql_script(db, sql_rows_text(lack, 1), err) &&
                          check_use(db, loan, sql_rows_text(lack, 3), err)));
    if (ok && lacks && !lends && refusal->refused) {
        error_record_hint(&refusal->error, "at the target, run: %s", sql_rows_text(lack, 0));
    }
    sql_rows_free(lack);
    return ok;
}
