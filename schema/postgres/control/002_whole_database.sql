CREATE TABLE source_facts (
    mcgname text COLLATE "C" NOT NULL REFERENCES mcgparms ON DELETE CASCADE,
    kind text COLLATE "C" NOT NULL,
    parent text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    value text NOT NULL,
    PRIMARY KEY (mcgname, kind, parent, name)
);

CREATE TABLE feeds (
    recvq text COLLATE "C" NOT NULL PRIMARY KEY REFERENCES recvqueues ON DELETE CASCADE,
    heard_time timestamptz NOT NULL,
    source_time timestamptz NOT NULL
);

ALTER TABLE exceptions ADD COLUMN resolution text;
UPDATE exceptions SET resolution = 'open'
WHERE is_applied = 0 AND reason IN ('duplicate', 'missing', 'error')
  AND (recvq, lsn) IN (SELECT recvq, stopped_lsn FROM mcgsync WHERE stopped = 1);
CREATE INDEX exceptions_open ON exceptions (recvq) WHERE resolution = 'open';

-- Otherwise pg_stats would show them.
ALTER TABLE secrets ALTER value SET STATISTICS 0;

-- Every reading of a group asks for these, and a group may have thousands of tables.
CREATE INDEX source_tables_diverged ON source_tables (mcgname, diverged) WHERE diverged IS NOT NULL;

-- See coordinator/schema_outcome.c.
INSERT INTO source_facts SELECT mcgname, 'predates_audit', '', '', '' FROM mcgparms
WHERE source IS NOT NULL;

-- Whether load_error is one that trying again will not cure.
ALTER TABLE mcgparms ADD COLUMN load_stopped integer NOT NULL DEFAULT 0;
