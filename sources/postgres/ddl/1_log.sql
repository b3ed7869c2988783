-- What Lockstep needs at a PostgreSQL source to replicate its schema changes. A superuser runs it,
-- in one transaction. Nothing in it acts until a group calls add_group().
--
-- A session compiles each function, and plans each query, when it first gets there. So what every
-- statement runs is written for a cold session: no joins, no regular expressions, operands of an
-- operator's exact types, and a cheap test before whatever only some statements need.

SET LOCAL search_path = pg_catalog, pg_temp;
SET LOCAL standard_conforming_strings = on;

CREATE SCHEMA lockstep_source;

-- Always empty: a record is inserted and deleted at once, which leaves it in the write-ahead log in
-- its place among the rows. The check keeps out even a role that may write to every table.
CREATE TABLE lockstep_source.log (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    kind text NOT NULL,
    detail text,
    body text,
    CHECK (has_schema_privilege('lockstep_source', 'CREATE'))
);

CREATE TABLE lockstep_source.groups (
    publication text PRIMARY KEY,
    rows_bytes int8 NOT NULL,
    CHECK (has_schema_privilege('lockstep_source', 'CREATE'))
);

-- Every table as the last statement left it.
CREATE TABLE lockstep_source.tables (
    relation regclass PRIMARY KEY,
    parent regclass, -- Of a partition.
    indexes oid[] NOT NULL,
    shape jsonb NOT NULL,
    -- While it has REPLICA IDENTITY FULL from us, what it had: d, n, or the OID of an index.
    own_identity text,
    CHECK (has_schema_privilege('lockstep_source', 'CREATE'))
);
CREATE INDEX ON lockstep_source.tables (parent);
CREATE INDEX ON lockstep_source.tables USING gin (indexes) WITH (fastupdate = off);

-- The tables that a running statement has rewritten. A setting would not do: the statement's own
-- expressions could clear it.
CREATE UNLOGGED TABLE lockstep_source.rewritten (
    xid int8 NOT NULL,
    depth int NOT NULL,
    relation oid NOT NULL,
    reason int NOT NULL,
    CHECK (has_schema_privilege('lockstep_source', 'CREATE'))
);
CREATE INDEX ON lockstep_source.rewritten (xid);

ALTER TABLE lockstep_source.rewritten ENABLE ROW LEVEL SECURITY;
ALTER TABLE lockstep_source.groups ENABLE ROW LEVEL SECURITY;
ALTER TABLE lockstep_source.tables ENABLE ROW LEVEL SECURITY;

-- Only its currval() matters, which is a session's own and survives a rollback.
CREATE SEQUENCE lockstep_source.counter MINVALUE 0;

CREATE FUNCTION lockstep_source.write(kind text, detail jsonb, body text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    written tid;
BEGIN
    INSERT INTO lockstep_source.log (kind, detail, body) VALUES (kind, detail::text, body)
        RETURNING ctid INTO written;
    DELETE FROM lockstep_source.log WHERE ctid = written;
END $$;

-- For what must not fail the application's statement. The record stops the group.
CREATE FUNCTION lockstep_source.write_failure(tag text, failure text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lockstep_source.write(
        'statement', jsonb_build_object('tag', tag, 'failure', failure), NULL);
EXCEPTION WHEN OTHERS THEN
    RAISE WARNING 'Lockstep cannot replicate this %: %', tag, failure;
END $$;

