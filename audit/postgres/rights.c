/* Owners, grants and roles. */
#include "audit/postgres/queries.h"

/* clang-format off */

#define GRANTEE "CASE g.grantee WHEN 0 THEN 'PUBLIC' ELSE pg_get_userbyid(g.grantee)::text END"

/* MAINTAIN came with version 17, as part of ALL. */
#define PRIVILEGES                                                                                 \
    "string_agg(DISTINCT (privilege COLLATE \"C\"), ', ' ORDER BY privilege COLLATE \"C\")"       \
    " FILTER (WHERE g.privilege_type <> 'MAINTAIN')"
#define GRANTABLE "CASE WHEN g.is_grantable THEN ' WITH GRANT OPTION' END"

/* Who owns schema public, and whether everyone may create in it, changed with version 15. */
static const char owners_and_grants[] =
    "WITH " RELATIONS ", " FUNCTIONS ", " TYPES ","
    " objects(name, owner, acl, part) AS MATERIALIZED ("
    "  SELECT name, relowner, relacl, NULL FROM relations"
    "  UNION ALL SELECT name, relowner, attacl, ' (' || attname || ')' FROM relations c"
    "   JOIN pg_attribute ON attrelid = c.oid WHERE attacl IS NOT NULL AND NOT attisdropped"
    "  UNION ALL SELECT name, proowner, coalesce(proacl, acldefault('f', proowner)), NULL"
    "   FROM functions"
    "  UNION ALL SELECT name, typowner, coalesce(typacl, acldefault('T', typowner)), NULL"
    "   FROM types"
    "  UNION ALL SELECT '" SCHEMA_PREFIX "' || nspname, nspowner, nspacl, NULL"
    "   FROM pg_namespace n WHERE " IS_USER_SCHEMA ")"
    " SELECT 'owner', '', name, pg_get_userbyid(owner)::text FROM objects"
    "  WHERE part IS NULL AND name <> '" SCHEMA_PREFIX "public'"
    " UNION ALL SELECT 'grant', name, " GRANTEE ", " PRIVILEGES
    "  FROM objects, aclexplode(nullif(acl, '{}')) g,"
    "   concat(g.privilege_type, part, " GRANTABLE ") privilege"
    "  WHERE g.grantee <> owner"
    "  AND (name, g.grantee, g.privilege_type) <> ('" SCHEMA_PREFIX "public', 0, 'CREATE')"
    "  GROUP BY name, g.grantee";

static const char default_grants[] =
    "SELECT 'grant', concat('new ', CASE d.defaclobjtype WHEN 'r' THEN 'tables'"
    "   WHEN 'S' THEN 'sequences' WHEN 'f' THEN 'functions' WHEN 'T' THEN 'types'"
    "   WHEN 'n' THEN 'schemas' ELSE 'large objects' END,"
    "  ' of ', pg_get_userbyid(d.defaclrole), ' in ' || n.nspname), " GRANTEE ", " PRIVILEGES
    " FROM pg_default_acl d LEFT JOIN pg_namespace n ON n.oid = d.defaclnamespace,"
    "  aclexplode(nullif(d.defaclacl, '{}')) g, concat(g.privilege_type, " GRANTABLE ") privilege"
    " WHERE g.grantee <> d.defaclrole AND n.nspname IS DISTINCT FROM 'lockstep' GROUP BY 2, 3";

static const char roles[] =
    "SELECT '" FACT_ROLE "', '', rolname::text, CASE WHEN rolname = current_user"
    "  THEN '" ROLE_IS_SELF "' ELSE '" ROLE_IS_OTHER "' END FROM pg_roles";

/* clang-format on */

const char *const pg_right_queries[] = {owners_and_grants, default_grants, roles, NULL};
