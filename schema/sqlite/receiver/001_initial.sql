-- Beside a target's tables, in the file that holds a receiver's progress. One row.
CREATE TABLE receiver_state (
    mcgname TEXT NOT NULL,
    identity TEXT NOT NULL DEFAULT (lower(hex(randomblob(8)))), -- Tells it from an earlier namesake.
    copy_epoch INTEGER NOT NULL DEFAULT 0 -- A copy commits only if this has not risen since it began.
);

-- Committed batches, until they are known to be delivered. The last one stays.
CREATE TABLE receiver_outbox (
    name TEXT NOT NULL PRIMARY KEY, -- They are delivered under these names, and in their order.
    file TEXT NOT NULL
) WITHOUT ROWID;

-- Copies of tables, until their queues reach the LSNs at which they were made.
CREATE TABLE receiver_copies (
    table_name TEXT NOT NULL PRIMARY KEY,
    recvq TEXT NOT NULL,
    lsn INTEGER NOT NULL,
    time_us INTEGER NOT NULL,
    file TEXT NOT NULL, -- One change a line.
    size INTEGER NOT NULL
) WITHOUT ROWID;

-- The tables of which the receiver may have rows.
CREATE TABLE receiver_tables (table_name TEXT NOT NULL PRIMARY KEY) WITHOUT ROWID;

-- The highest LSN of each batch that may have been delivered, until the queue's progress has it.
CREATE TABLE receiver_sent (
    recvq TEXT NOT NULL,
    lsn INTEGER NOT NULL,
    PRIMARY KEY (recvq, lsn)
) WITHOUT ROWID;
