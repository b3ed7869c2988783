-- What the source's catalog said when it was last read: see message/facts.h.
CREATE TABLE source_facts (
    mcgname TEXT NOT NULL REFERENCES mcgparms ON DELETE CASCADE,
    kind    TEXT NOT NULL,
    parent  TEXT NOT NULL,  -- What the object is part of, such as its table; empty if nothing.
    name    TEXT NOT NULL,
    value   TEXT NOT NULL,
    PRIMARY KEY (mcgname, kind, parent, name)
);

-- The last sign of life of each queue's source or feed. Its producer writes it, without flushing.
CREATE TABLE feeds (
    recvq       TEXT NOT NULL PRIMARY KEY REFERENCES recvqueues ON DELETE CASCADE,
    heard_time  TEXT NOT NULL,  -- When a commit or a heartbeat last came.
    source_time TEXT NOT NULL   -- The source's time of it.
);

-- For an exception that stopped its queue: open, resolved, skipped or purged.
ALTER TABLE exceptions ADD COLUMN resolution TEXT;
UPDATE exceptions SET resolution = 'open'
WHERE is_applied = 0 AND reason IN ('duplicate', 'missing', 'error')
  AND (recvq, lsn) IN (SELECT recvq, stopped_lsn FROM mcgsync WHERE stopped = 1);
CREATE INDEX exceptions_open ON exceptions (recvq) WHERE resolution = 'open';

-- Every reading of a group asks for these, and a group may have thousands of tables.
CREATE INDEX source_tables_diverged ON source_tables (mcgname, diverged) WHERE diverged IS NOT NULL;

-- See coordinator/schema_outcome.c.
INSERT INTO source_facts SELECT mcgname, 'predates_audit', '', '', '' FROM mcgparms
WHERE source IS NOT NULL;

-- Whether load_error is one that trying again will not cure.
ALTER TABLE mcgparms ADD COLUMN load_stopped INTEGER NOT NULL DEFAULT 0;

-- Used only in PostgreSQL, where queues can be on other hosts.
ALTER TABLE mcgsync ADD COLUMN file_identity INTEGER NOT NULL DEFAULT 0;
ALTER TABLE mcgsync ADD COLUMN is_forwarded INTEGER NOT NULL DEFAULT 0;
CREATE TABLE forwarded_frames (
    recvq TEXT NOT NULL REFERENCES recvqueues ON DELETE CASCADE,
    reader INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    answer BLOB,
    PRIMARY KEY (recvq, reader)
);

-- The last barrier whose tables the routes follow, and the last that a queue's producer has reached.
ALTER TABLE mcgparms ADD COLUMN routed_lsn INTEGER NOT NULL DEFAULT 0;
ALTER TABLE recvqueues ADD COLUMN routed_lsn INTEGER NOT NULL DEFAULT 0;

-- The last barrier that has rewritten ignore_columns, and what that was before.
ALTER TABLE mcgparms ADD COLUMN columns_lsn INTEGER NOT NULL DEFAULT 0;
ALTER TABLE mcgparms ADD COLUMN earlier_columns TEXT;

-- For a queue that a switchover has made: the queue that it mirrors, and that one's group.
ALTER TABLE recvqueues ADD COLUMN former_recvq TEXT;
ALTER TABLE recvqueues ADD COLUMN former_mcgname TEXT;

-- The barrier that the queue's applier has come to, and the statement that it is replaying.
ALTER TABLE mcgsync ADD COLUMN barrier_lsn INTEGER;
ALTER TABLE mcgsync ADD COLUMN barrier_statement TEXT;

-- A repair has begun to mend a gap, and has not finished.
ALTER TABLE mcgparms ADD COLUMN mending INTEGER NOT NULL DEFAULT 0;

-- A group that exists goes on without replicating schema changes until its operator says otherwise.
INSERT INTO settings (name, key, value) SELECT mcgname, 'ddl', 'off' FROM mcgparms
WHERE source IS NOT NULL;

-- Where a queue gave up tables. No other passes that LSN until this one has applied through it.
CREATE TABLE moves (
    recvq TEXT NOT NULL REFERENCES recvqueues ON DELETE CASCADE,
    lsn   INTEGER NOT NULL,
    PRIMARY KEY (recvq, lsn)
);

-- For a source that only streams: where its capture reads on, the last transaction before that,
-- the transaction that is its load, and whether that one replaces the target's rows.
ALTER TABLE source_slots ADD COLUMN stream_position TEXT;
ALTER TABLE source_slots ADD COLUMN position_lsn INTEGER NOT NULL DEFAULT 0;
ALTER TABLE source_slots ADD COLUMN first_lsn INTEGER NOT NULL DEFAULT 0;
ALTER TABLE mcgparms ADD COLUMN replaces_rows INTEGER NOT NULL DEFAULT 0;

-- See applier/schedule/retention.h.
ALTER TABLE mcgsync ADD COLUMN keep_from_lsn INTEGER NOT NULL DEFAULT 0;
