-- The control store. docs/monitoring.md describes it for users.
--
-- Times are UTC text, 2026-03-01 10:00:00.123456, which sorts against datetime(). Flags are 0 or 1.
-- An LSN of 0 lies before every transaction. Groups and queues share one namespace, which the code
-- that adds them enforces.

-- One row for each group.
CREATE TABLE mcgparms (
    mcgname             TEXT NOT NULL PRIMARY KEY,
    sync                TEXT NOT NULL DEFAULT 'on' CHECK (sync IN ('on', 'off')),
    mode                TEXT NOT NULL DEFAULT 'received',
    target              TEXT NOT NULL,  -- A relative path starts at this file's folder.
    target_folds_case   INTEGER NOT NULL DEFAULT 1, -- For whoever cannot resolve `target`.
    source              TEXT,
    source_token        TEXT NOT NULL DEFAULT '',   -- In the names of what we put at the source.
    source_identity     TEXT,                       -- NULL until the group is set up there.
    loaded_once         INTEGER NOT NULL DEFAULT 0, -- The first load has ended.
    load_due            INTEGER NOT NULL DEFAULT 0, -- The target may lack a claimed table's rows.
    load_requests       INTEGER NOT NULL DEFAULT 0, -- Counts the changes that could add tables.
    load_error          TEXT,                       -- Why the last load failed.
    load_hint           TEXT,
    -- Raised by every change to the group or its queues, other than a publish.
    generation          INTEGER NOT NULL DEFAULT 1,
    -- 'closing': a failover has begun and has no point yet.
    phase               TEXT NOT NULL DEFAULT 'open'
                        CHECK (phase IN ('open', 'closing', 'failed_over')),
    -- The failover's verdict, stored once and reused by repeats; NULL before it.
    failover_lsn        INTEGER,
    failover_time       TEXT,           -- The source's time at that LSN.
    failover_consistent INTEGER,
    failover_reason     TEXT,           -- Why it is not consistent.
    failover_forced     INTEGER,        -- The point was taken in spite of that reason.
    applyupto_lsn       INTEGER,        -- NULL for none, or while applyupto_time has no LSN yet.
    applyupto_time      TEXT,           -- If it was given as a source time.
    cleared_lsn         INTEGER NOT NULL DEFAULT 0, -- Nothing up to here is after that time.
    step_lsn            INTEGER NOT NULL DEFAULT 0, -- The end of step mode's latest round.
    -- How far a switchover has come, and the group that it makes for the way back.
    switchover          TEXT CHECK (switchover IN ('begun', 'proven', 'done')),
    switchover_reverse  TEXT,
    failover_finished   INTEGER,        -- The target is at the point, and ready for writes.
    was_recoverable     INTEGER NOT NULL DEFAULT 0, -- The watcher of alerts has seen it so.
    diverged            TEXT,           -- Why the target may differ from the source, or NULL.
    divergences         INTEGER NOT NULL DEFAULT 0,  -- Rises with each, also of a source table.
    -- A command's hold. It counts only while that command lives and has the holder's lock.
    hold_kind           TEXT NOT NULL DEFAULT 'none'
                        CHECK (hold_kind IN ('none', 'frozen', 'at', 'producers')),
    hold_lsn            INTEGER,
    hold_purpose        TEXT
);

-- One row for each queue: what the operator decides about it.
CREATE TABLE recvqueues (
    recvq     TEXT NOT NULL PRIMARY KEY,
    mcgname   TEXT NOT NULL REFERENCES mcgparms ON DELETE CASCADE,
    store     TEXT NOT NULL,                -- A relative path starts at this file's folder.
    start_lsn INTEGER NOT NULL DEFAULT 0,   -- Where it joined the group.
    paused    INTEGER NOT NULL DEFAULT 0,
    loading   INTEGER NOT NULL DEFAULT 0,   -- It applies nothing until its tables are copied.
    stranded  INTEGER                       -- Transactions above the failover point; NULL before.
);
CREATE INDEX recvqueues_by_group ON recvqueues (mcgname, recvq);

-- The table names and globs that a queue claims.
CREATE TABLE routes (
    recvq   TEXT NOT NULL REFERENCES recvqueues ON DELETE CASCADE,
    pattern TEXT NOT NULL,
    PRIMARY KEY (recvq, pattern)
);

-- One row for each capture that has run, named for the group or the queue that it feeds. A row
-- outlives its queue, until the slot has been dropped at the source.
CREATE TABLE source_slots (
    mcgname    TEXT NOT NULL REFERENCES mcgparms ON DELETE CASCADE,
    name       TEXT NOT NULL,
    made       INTEGER NOT NULL DEFAULT 0,  -- The source should have this slot.
    floor_lsn  INTEGER NOT NULL DEFAULT 0,  -- A load covers what lies at or below it.
    stopped    INTEGER NOT NULL DEFAULT 0,  -- By last_error, which trying again will not cure.
    last_error TEXT,
    last_hint  TEXT,
    warning    TEXT,
    held_bytes INTEGER NOT NULL DEFAULT 0,  -- Of the source's log.
    PRIMARY KEY (mcgname, name)
);

-- The tables whose changes the source logs for a group.
CREATE TABLE source_tables (
    mcgname     TEXT NOT NULL REFERENCES mcgparms ON DELETE CASCADE,
    table_name  TEXT NOT NULL,
    loaded      INTEGER NOT NULL DEFAULT 0,
    copied      INTEGER NOT NULL DEFAULT 0, -- Loaded by a copy that the target has on record.
    fingerprint TEXT,   -- What the catalog said of it, to notice changes that are not logged.
    diverged    TEXT,   -- The first such change since it was copied. It diverges the group.
    PRIMARY KEY (mcgname, table_name)
);

-- The tables that a load has begun with and not finished.
CREATE TABLE load_orders (
    mcgname     TEXT NOT NULL REFERENCES mcgparms ON DELETE CASCADE,
    table_name  TEXT NOT NULL,
    may_replace INTEGER NOT NULL,   -- The target's rows may be deleted.
    armed_at    INTEGER,            -- load_requests when the target forgot any earlier copy.
    PRIMARY KEY (mcgname, table_name)
);

-- What has been set on a group or a queue, as canonical text. sync is not here: a group's is in
-- mcgparms and a queue's is its mcgsync.state. ignore_tables is a group's, a list with commas.
CREATE TABLE settings (
    name  TEXT NOT NULL,
    key   TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (name, key)
);

-- What a masked value in settings stands for. lockstep sql reads `value` as NULL.
CREATE TABLE secrets (
    mcgname TEXT NOT NULL REFERENCES mcgparms ON DELETE CASCADE,
    key     TEXT NOT NULL,
    value   TEXT NOT NULL,
    PRIMARY KEY (mcgname, key)
);

-- The alerts that are firing.
CREATE TABLE alerts (
    mcgname    TEXT NOT NULL REFERENCES mcgparms ON DELETE CASCADE,
    kind       TEXT NOT NULL,
    subject    TEXT NOT NULL,   -- The group or the queue.
    since_time TEXT NOT NULL,
    detail     TEXT NOT NULL,
    PRIMARY KEY (mcgname, kind, subject)
);

-- The messages that a group's alert_url has yet to take, in order of id.
CREATE TABLE alert_outbox (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    mcgname    TEXT NOT NULL REFERENCES mcgparms ON DELETE CASCADE,
    body       TEXT NOT NULL,
    attempts   INTEGER NOT NULL DEFAULT 0,
    last_error TEXT
);

-- Transactions that the operator has told a queue to skip.
CREATE TABLE skips (
    recvq TEXT NOT NULL REFERENCES recvqueues ON DELETE CASCADE,
    lsn   INTEGER NOT NULL,
    PRIMARY KEY (recvq, lsn)
);

-- One row for each queue: what its applier and producer publish. The positions are a cache of the
-- queue and the target, so a power loss may set them back.
CREATE TABLE mcgsync (
    mcgname             TEXT NOT NULL,
    recvq               TEXT NOT NULL PRIMARY KEY REFERENCES recvqueues ON DELETE CASCADE,
    -- N: nothing above start_lsn is published yet. A: synchronized. I: switched off.
    state               TEXT NOT NULL DEFAULT 'N' CHECK (state IN ('N', 'A', 'I')),
    max_cmt_lsn         INTEGER NOT NULL DEFAULT 0, -- All at or below it is whole and durable.
    max_cmt_time        TEXT,                       -- The source's time at that LSN.
    applied_lsn         INTEGER NOT NULL DEFAULT 0,
    update_time         TEXT,                       -- The last publish.
    advance_time        TEXT,                       -- When max_cmt_lsn last rose.
    pending_time        TEXT,   -- The source's time of the oldest unapplied transaction.
    dispatched_lsn      INTEGER NOT NULL DEFAULT 0, -- Nothing above it has been let through.
    epoch               INTEGER NOT NULL DEFAULT 0, -- Of the one applier that may publish.
    -- The latest mcgparms.generation that each has taken up.
    applier_generation  INTEGER NOT NULL DEFAULT 0,
    producer_generation INTEGER NOT NULL DEFAULT 0,
    stopped             INTEGER NOT NULL DEFAULT 0, -- By last_error, until resume.
    stopped_lsn         INTEGER,
    last_error          TEXT,   -- Why it is stopped, or what it is retrying.
    last_hint           TEXT
);

-- One row for each queue that has been fed over a channel. serve writes it about once a second,
-- without flushing. The counters run for the queue's life.
CREATE TABLE channels (
    recvq           TEXT NOT NULL PRIMARY KEY REFERENCES recvqueues ON DELETE CASCADE,
    peer            TEXT NOT NULL,      -- The producer's address, as serve sees it.
    producer        TEXT NOT NULL,      -- Its host and process, as it names them.
    transport       TEXT NOT NULL,      -- http or https.
    state           TEXT NOT NULL CHECK (state IN ('connected', 'closed', 'broken')),
    update_time     TEXT NOT NULL,
    connections     INTEGER NOT NULL,   -- Leases granted.
    messages        INTEGER NOT NULL,   -- Batches stored.
    frames          INTEGER NOT NULL,
    frames_repeated INTEGER NOT NULL,   -- Sent again after a break, and skipped.
    bytes           INTEGER NOT NULL,
    wire_bytes      INTEGER NOT NULL,   -- The same, as they travelled.
    largest_message INTEGER NOT NULL    -- In bytes, unpacked.
);

-- What an applier has found in its own queue about a source time, for siblings that cannot open
-- it: see coordinator/reaches.h. The times are microseconds since 1970.
CREATE TABLE reaches (
    recvq       TEXT NOT NULL REFERENCES recvqueues ON DELETE CASCADE,
    topic       INTEGER NOT NULL,
    generation  INTEGER NOT NULL,
    after_lsn   INTEGER NOT NULL,
    until_us    INTEGER NOT NULL,
    through_lsn INTEGER NOT NULL,
    last_lsn    INTEGER NOT NULL,
    late_lsn    INTEGER NOT NULL,
    late_us     INTEGER NOT NULL,
    PRIMARY KEY (recvq, topic)
);

-- One row for each queue and interval: where it stood in its group.
CREATE TABLE mcgmon (
    monitor_time        TEXT NOT NULL,
    mcgname             TEXT NOT NULL,
    recvq               TEXT NOT NULL REFERENCES recvqueues ON DELETE CASCADE,
    max_cmt_lsn         INTEGER NOT NULL,
    safe_lsn            INTEGER NOT NULL,
    num_trans_mcg_delay INTEGER NOT NULL,   -- Read in the interval, and not let through at once.
    is_most_behind      INTEGER NOT NULL,
    waiting_for         TEXT
);
CREATE INDEX mcgmon_by_time ON mcgmon (recvq, monitor_time);

-- One row for each queue and interval: its work. Latencies are mean milliseconds for each source
-- transaction, and 0 if there was none, so that in every row the five parts after apply_latency
-- add up to it.
CREATE TABLE applymon (
    monitor_time      TEXT NOT NULL,
    recvq             TEXT NOT NULL REFERENCES recvqueues ON DELETE CASCADE,
    interval_ms       INTEGER NOT NULL DEFAULT 0,
    trans_applied     INTEGER NOT NULL DEFAULT 0,
    rows_applied      INTEGER NOT NULL DEFAULT 0,
    apply_latency     REAL NOT NULL DEFAULT 0,
    dependency_delay  REAL NOT NULL DEFAULT 0,
    mcgsync_delay     REAL NOT NULL DEFAULT 0,
    workq_wait_time   REAL NOT NULL DEFAULT 0,
    retry_time        REAL NOT NULL DEFAULT 0,
    dbms_time         REAL NOT NULL DEFAULT 0,
    apply_latency_p99 REAL NOT NULL DEFAULT 0,
    capture_latency   REAL NOT NULL DEFAULT 0,
    qlatency          REAL NOT NULL DEFAULT 0,
    end2end_latency   REAL NOT NULL DEFAULT 0,
    frames_swept      INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX applymon_by_time ON applymon (recvq, monitor_time);

-- One row for each queue, interval and sibling that kept it waiting.
CREATE TABLE mcgwait (
    monitor_time TEXT NOT NULL,
    recvq        TEXT NOT NULL REFERENCES recvqueues ON DELETE CASCADE,
    waiting_for  TEXT NOT NULL,
    wait_ms      REAL NOT NULL
);
CREATE INDEX mcgwait_by_time ON mcgwait (recvq, monitor_time);
-- Answers sync_blame alone, in order.
CREATE INDEX mcgwait_by_sibling ON mcgwait (recvq, waiting_for, monitor_time, wait_ms);

-- One row for each conflict, error or skipped change. A row is written before the target commits,
-- so a crash can repeat it: the key makes that harmless. Rows outlive their queue.
CREATE TABLE exceptions (
    exception_time TEXT NOT NULL,
    recvq          TEXT NOT NULL,
    lsn            INTEGER NOT NULL,
    change_number  INTEGER NOT NULL DEFAULT 0,  -- From 1 in the queue's part; 0 for none.
    table_name     TEXT,
    reason         TEXT NOT NULL,               -- duplicate, missing, error, skipped, repaired.
    detail         TEXT,
    is_applied     INTEGER NOT NULL,
    change         TEXT,                        -- As JSON, in the input format.
    PRIMARY KEY (recvq, lsn, change_number, reason)
);
CREATE INDEX exceptions_by_time ON exceptions (recvq, exception_time);

-- One row for each change or incident, written in the transaction that makes it. Rows outlive
-- their group and queue.
CREATE TABLE events (
    event_id   INTEGER PRIMARY KEY,
    event_time TEXT NOT NULL,
    mcgname    TEXT NOT NULL,
    recvq      TEXT,            -- NULL if it concerns the whole group.
    kind       TEXT NOT NULL,
    detail     TEXT NOT NULL,
    setting    TEXT,            -- With the next two, for a change of one value.
    old_value  TEXT,
    new_value  TEXT,
    actor      TEXT NOT NULL,   -- The system's user: "alice", or under sudo "alice as root".
    host       TEXT NOT NULL,
    pid        INTEGER NOT NULL,
    times      INTEGER NOT NULL DEFAULT 1,  -- What recurs has one row for ten minutes.
    last_time  TEXT NOT NULL
);
CREATE INDEX events_by_group ON events (mcgname, event_time);

-- One row for each queue: the last 15 minutes, weighted by transactions.
CREATE VIEW latency_breakdown AS
SELECT recvq, mcgname, trans_applied, apply_latency,
       dependency_delay, mcgsync_delay, workq_wait_time, retry_time, dbms_time,
       CASE max(dependency_delay, mcgsync_delay, workq_wait_time, retry_time, dbms_time)
           WHEN 0 THEN NULL
           WHEN mcgsync_delay THEN 'mcgsync_delay'
           WHEN dependency_delay THEN 'dependency_delay'
           WHEN workq_wait_time THEN 'workq_wait_time'
           WHEN retry_time THEN 'retry_time'
           ELSE 'dbms_time'
       END AS largest_part
FROM (
    SELECT q.recvq, q.mcgname, coalesce(sum(n), 0) AS trans_applied,
           total(n * apply_latency) / max(total(n), 1) AS apply_latency,
           total(n * dependency_delay) / max(total(n), 1) AS dependency_delay,
           total(n * mcgsync_delay) / max(total(n), 1) AS mcgsync_delay,
           total(n * workq_wait_time) / max(total(n), 1) AS workq_wait_time,
           total(n * retry_time) / max(total(n), 1) AS retry_time,
           total(n * dbms_time) / max(total(n), 1) AS dbms_time
    FROM recvqueues q
    LEFT JOIN (SELECT trans_applied AS n, * FROM applymon) a
        ON a.recvq = q.recvq AND a.monitor_time >= datetime('now', '-15 minutes')
    GROUP BY q.recvq
);

-- One row for each waiting queue and queue waited for. wait_ms covers the last 15 minutes, and
-- total_wait_ms every row kept.
CREATE VIEW sync_blame AS
SELECT recvq, waiting_for,
       total(CASE WHEN monitor_time >= datetime('now', '-15 minutes') THEN wait_ms END) AS wait_ms,
       total(wait_ms) AS total_wait_ms,
       max(monitor_time) AS last_wait_time
FROM mcgwait
GROUP BY recvq, waiting_for;
