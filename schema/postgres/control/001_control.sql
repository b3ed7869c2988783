-- The control store, in schema lockstep. It has the tables, views and columns of
-- schema/sqlite/control, whose comments describe them.
--
-- Flags stay numbers, and names sort by their bytes, so that one query serves both dialects.

CREATE TABLE mcgparms (
    mcgname text COLLATE "C" NOT NULL PRIMARY KEY,
    sync text NOT NULL DEFAULT 'on' CHECK (sync IN ('on', 'off')),
    mode text NOT NULL DEFAULT 'received',
    target text NOT NULL,
    target_folds_case smallint NOT NULL DEFAULT 1,
    source text,
    source_token text NOT NULL DEFAULT '',
    source_identity text,
    loaded_once smallint NOT NULL DEFAULT 0,
    load_due smallint NOT NULL DEFAULT 0,
    load_requests bigint NOT NULL DEFAULT 0,
    load_error text,
    load_hint text,
    generation bigint NOT NULL DEFAULT 1,
    phase text NOT NULL DEFAULT 'open'
        CHECK (phase IN ('open', 'closing', 'failed_over')),
    failover_lsn bigint,
    failover_time timestamptz,
    failover_consistent smallint,
    failover_reason text,
    failover_forced smallint,
    applyupto_lsn bigint,
    applyupto_time timestamptz,
    cleared_lsn bigint NOT NULL DEFAULT 0,
    step_lsn bigint NOT NULL DEFAULT 0,
    switchover text CHECK (switchover IN ('begun', 'proven', 'done')),
    switchover_reverse text,
    failover_finished smallint,
    was_recoverable smallint NOT NULL DEFAULT 0,
    diverged text,
    divergences bigint NOT NULL DEFAULT 0,
    hold_kind text NOT NULL DEFAULT 'none'
        CHECK (hold_kind IN ('none', 'frozen', 'at', 'producers')),
    hold_lsn bigint,
    hold_purpose text
);

CREATE TABLE recvqueues (
    recvq text COLLATE "C" NOT NULL PRIMARY KEY,
    mcgname text COLLATE "C" NOT NULL REFERENCES mcgparms ON DELETE CASCADE,
    store text NOT NULL,
    start_lsn bigint NOT NULL DEFAULT 0,
    paused smallint NOT NULL DEFAULT 0,
    loading smallint NOT NULL DEFAULT 0,
    stranded bigint
);
CREATE INDEX recvqueues_by_group ON recvqueues (mcgname, recvq);

CREATE TABLE routes (
    recvq text COLLATE "C" NOT NULL REFERENCES recvqueues ON DELETE CASCADE,
    pattern text COLLATE "C" NOT NULL,
    PRIMARY KEY (recvq, pattern)
);

CREATE TABLE source_slots (
    mcgname text COLLATE "C" NOT NULL REFERENCES mcgparms ON DELETE CASCADE,
    name text COLLATE "C" NOT NULL,
    made smallint NOT NULL DEFAULT 0,
    floor_lsn bigint NOT NULL DEFAULT 0,
    stopped smallint NOT NULL DEFAULT 0,
    last_error text,
    last_hint text,
    warning text,
    held_bytes bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (mcgname, name)
);

CREATE TABLE source_tables (
    mcgname text COLLATE "C" NOT NULL REFERENCES mcgparms ON DELETE CASCADE,
    table_name text COLLATE "C" NOT NULL,
    loaded smallint NOT NULL DEFAULT 0,
    copied smallint NOT NULL DEFAULT 0,
    fingerprint text,
    diverged text,
    PRIMARY KEY (mcgname, table_name)
);

CREATE TABLE load_orders (
    mcgname text COLLATE "C" NOT NULL REFERENCES mcgparms ON DELETE CASCADE,
    table_name text COLLATE "C" NOT NULL,
    may_replace smallint NOT NULL,
    armed_at bigint,
    PRIMARY KEY (mcgname, table_name)
);

CREATE TABLE settings (
    name text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    value text NOT NULL,
    PRIMARY KEY (name, key)
);

CREATE TABLE secrets (
    mcgname text COLLATE "C" NOT NULL REFERENCES mcgparms ON DELETE CASCADE,
    key text COLLATE "C" NOT NULL,
    value text NOT NULL,
    PRIMARY KEY (mcgname, key)
);

CREATE TABLE alerts (
    mcgname text COLLATE "C" NOT NULL REFERENCES mcgparms ON DELETE CASCADE,
    kind text COLLATE "C" NOT NULL,
    subject text COLLATE "C" NOT NULL,
    since_time timestamptz NOT NULL,
    detail text NOT NULL,
    PRIMARY KEY (mcgname, kind, subject)
);

CREATE TABLE alert_outbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    mcgname text COLLATE "C" NOT NULL REFERENCES mcgparms ON DELETE CASCADE,
    body text NOT NULL,
    attempts bigint NOT NULL DEFAULT 0,
    last_error text
);

CREATE TABLE skips (
    recvq text COLLATE "C" NOT NULL REFERENCES recvqueues ON DELETE CASCADE,
    lsn bigint NOT NULL,
    PRIMARY KEY (recvq, lsn)
);

CREATE TABLE mcgsync (
    mcgname text COLLATE "C" NOT NULL,
    recvq text COLLATE "C" NOT NULL PRIMARY KEY REFERENCES recvqueues ON DELETE CASCADE,
    state text NOT NULL DEFAULT 'N' CHECK (state IN ('N', 'A', 'I')),
    max_cmt_lsn bigint NOT NULL DEFAULT 0,
    max_cmt_time timestamptz,
    applied_lsn bigint NOT NULL DEFAULT 0,
    update_time timestamptz,
    advance_time timestamptz,
    pending_time timestamptz,
    dispatched_lsn bigint NOT NULL DEFAULT 0,
    epoch bigint NOT NULL DEFAULT 0,
    applier_generation bigint NOT NULL DEFAULT 0,
    producer_generation bigint NOT NULL DEFAULT 0,
    stopped smallint NOT NULL DEFAULT 0,
    stopped_lsn bigint,
    last_error text,
    last_hint text
) WITH (fillfactor = 20, vacuum_truncate = false); -- Room for every publish to stay on its page.

CREATE TABLE reaches (
    recvq text COLLATE "C" NOT NULL REFERENCES recvqueues ON DELETE CASCADE,
    topic bigint NOT NULL,
    generation bigint NOT NULL,
    after_lsn bigint NOT NULL,
    until_us bigint NOT NULL,
    through_lsn bigint NOT NULL,
    last_lsn bigint NOT NULL,
    late_lsn bigint NOT NULL,
    late_us bigint NOT NULL,
    PRIMARY KEY (recvq, topic)
) WITH (fillfactor = 20, vacuum_truncate = false);

CREATE TABLE channels (
    recvq text COLLATE "C" NOT NULL PRIMARY KEY REFERENCES recvqueues ON DELETE CASCADE,
    peer text NOT NULL,
    producer text NOT NULL,
    transport text NOT NULL,
    state text NOT NULL CHECK (state IN ('connected', 'closed', 'broken')),
    update_time timestamptz NOT NULL,
    connections bigint NOT NULL,
    messages bigint NOT NULL,
    frames bigint NOT NULL,
    frames_repeated bigint NOT NULL,
    bytes bigint NOT NULL,
    wire_bytes bigint NOT NULL,
    largest_message bigint NOT NULL
);

CREATE TABLE mcgmon (
    monitor_time timestamptz NOT NULL,
    mcgname text COLLATE "C" NOT NULL,
    recvq text COLLATE "C" NOT NULL REFERENCES recvqueues ON DELETE CASCADE,
    max_cmt_lsn bigint NOT NULL,
    safe_lsn bigint NOT NULL,
    num_trans_mcg_delay bigint NOT NULL,
    is_most_behind smallint NOT NULL,
    waiting_for text COLLATE "C"
);
CREATE INDEX mcgmon_by_time ON mcgmon (recvq, monitor_time);

CREATE TABLE applymon (
    monitor_time timestamptz NOT NULL,
    recvq text COLLATE "C" NOT NULL REFERENCES recvqueues ON DELETE CASCADE,
    interval_ms bigint NOT NULL DEFAULT 0,
    trans_applied bigint NOT NULL DEFAULT 0,
    rows_applied bigint NOT NULL DEFAULT 0,
    apply_latency double precision NOT NULL DEFAULT 0,
    dependency_delay double precision NOT NULL DEFAULT 0,
    mcgsync_delay double precision NOT NULL DEFAULT 0,
    workq_wait_time double precision NOT NULL DEFAULT 0,
    retry_time double precision NOT NULL DEFAULT 0,
    dbms_time double precision NOT NULL DEFAULT 0,
    apply_latency_p99 double precision NOT NULL DEFAULT 0,
    capture_latency double precision NOT NULL DEFAULT 0,
    qlatency double precision NOT NULL DEFAULT 0,
    end2end_latency double precision NOT NULL DEFAULT 0,
    frames_swept bigint NOT NULL DEFAULT 0
);
CREATE INDEX applymon_by_time ON applymon (recvq, monitor_time);

CREATE TABLE mcgwait (
    monitor_time timestamptz NOT NULL,
    recvq text COLLATE "C" NOT NULL REFERENCES recvqueues ON DELETE CASCADE,
    waiting_for text COLLATE "C" NOT NULL,
    wait_ms double precision NOT NULL
);
CREATE INDEX mcgwait_by_time ON mcgwait (recvq, monitor_time);
CREATE INDEX mcgwait_by_sibling ON mcgwait (recvq, waiting_for, monitor_time, wait_ms);

CREATE TABLE exceptions (
    exception_time timestamptz NOT NULL,
    recvq text COLLATE "C" NOT NULL,
    lsn bigint NOT NULL,
    change_number bigint NOT NULL DEFAULT 0,
    table_name text COLLATE "C",
    reason text NOT NULL,
    detail text,
    is_applied smallint NOT NULL,
    change text,
    PRIMARY KEY (recvq, lsn, change_number, reason)
);
CREATE INDEX exceptions_by_time ON exceptions (recvq, exception_time);

CREATE TABLE events (
    event_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    event_time timestamptz NOT NULL,
    mcgname text COLLATE "C" NOT NULL,
    recvq text COLLATE "C",
    kind text COLLATE "C" NOT NULL,
    detail text NOT NULL,
    setting text,
    old_value text,
    new_value text,
    actor text NOT NULL,
    host text NOT NULL,
    pid bigint NOT NULL,
    times bigint NOT NULL DEFAULT 1,
    last_time timestamptz NOT NULL
);
CREATE INDEX events_by_group ON events (mcgname, event_time);

CREATE VIEW latency_breakdown AS
SELECT recvq, mcgname, trans_applied, apply_latency,
       dependency_delay, mcgsync_delay, workq_wait_time, retry_time, dbms_time,
       CASE greatest(dependency_delay, mcgsync_delay, workq_wait_time, retry_time, dbms_time)
           WHEN 0 THEN NULL
           WHEN mcgsync_delay THEN 'mcgsync_delay'
           WHEN dependency_delay THEN 'dependency_delay'
           WHEN workq_wait_time THEN 'workq_wait_time'
           WHEN retry_time THEN 'retry_time'
           ELSE 'dbms_time'
       END AS largest_part
FROM (
    SELECT q.recvq, q.mcgname, coalesce(sum(n), 0)::bigint AS trans_applied,
           coalesce(sum(n * apply_latency), 0) / greatest(sum(n), 1) AS apply_latency,
           coalesce(sum(n * dependency_delay), 0) / greatest(sum(n), 1) AS dependency_delay,
           coalesce(sum(n * mcgsync_delay), 0) / greatest(sum(n), 1) AS mcgsync_delay,
           coalesce(sum(n * workq_wait_time), 0) / greatest(sum(n), 1) AS workq_wait_time,
           coalesce(sum(n * retry_time), 0) / greatest(sum(n), 1) AS retry_time,
           coalesce(sum(n * dbms_time), 0) / greatest(sum(n), 1) AS dbms_time
    FROM recvqueues q
    LEFT JOIN (SELECT trans_applied AS n, * FROM applymon) a
        ON a.recvq = q.recvq AND a.monitor_time >= now() - interval '15 minutes'
    GROUP BY q.recvq
) recent;

CREATE VIEW sync_blame AS
SELECT recvq, waiting_for,
       coalesce(sum(wait_ms) FILTER (WHERE monitor_time >= now() - interval '15 minutes'), 0)
           AS wait_ms,
       sum(wait_ms) AS total_wait_ms,
       max(monitor_time) AS last_wait_time
FROM mcgwait
GROUP BY recvq, waiting_for;

-- Tells this store from one that is later made at the same address.
DO $$ BEGIN
    EXECUTE format('CREATE FUNCTION control_identity() RETURNS text LANGUAGE sql AS %L',
                   format('SELECT %L', gen_random_uuid()));
END $$;

-- The server process that has a role's lock, or NULL.
CREATE FUNCTION control_lock_holder(wanted bigint) RETURNS integer
LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT pid FROM pg_locks
            WHERE locktype = 'advisory' AND objsubid = 1 AND granted
              AND (classid::bigint << 32 | objid::bigint) = wanted
              AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
            LIMIT 1);
END
$$;

-- Takes a role's lock for the session. Running out of time is no error, to spare the server's log.
CREATE FUNCTION control_take_lock(wanted bigint, wait_ms bigint) RETURNS boolean
LANGUAGE plpgsql SET lock_timeout = 0 AS $$
BEGIN
    IF wait_ms = 0 THEN
        RETURN pg_try_advisory_lock(wanted);
    END IF;
    PERFORM set_config('lock_timeout', wait_ms::text, true);
    PERFORM pg_advisory_lock(wanted);
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    -- The time can run out just as the lock is granted.
    RETURN lockstep.control_lock_holder(wanted) IS NOT DISTINCT FROM pg_backend_pid();
END
$$;

-- publish_position of coordinator/publish.c as one call, so that the group's write lock is never
-- held across a round trip. False if the claim has been lost.
CREATE FUNCTION control_publish(write_lock bigint, wait_ms bigint, channel text, of_queue text,
                                claimed bigint, received bigint, received_time timestamptz,
                                applied bigint, dispatched bigint, taken_up bigint,
                                pending timestamptz) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    moves_siblings boolean;
BEGIN
    PERFORM set_config('synchronous_commit', 'off', true),
            set_config('lock_timeout', wait_ms::text, true), pg_advisory_xact_lock(write_lock);
    UPDATE lockstep.mcgsync s
    SET max_cmt_lsn = received, max_cmt_time = received_time, applied_lsn = applied,
        dispatched_lsn = dispatched, applier_generation = taken_up, pending_time = pending,
        update_time = clock_timestamp(),
        advance_time = CASE WHEN received > s.max_cmt_lsn THEN clock_timestamp()
                            ELSE s.advance_time END,
        state = CASE WHEN s.state <> 'N' THEN s.state
                     WHEN received > (SELECT start_lsn FROM lockstep.recvqueues
                                      WHERE recvq = of_queue) THEN 'A'
                     ELSE 'N' END
    FROM lockstep.mcgsync was
    WHERE s.recvq = of_queue AND s.epoch = claimed AND was.recvq = of_queue
    RETURNING was.state <> 'I' AND was.max_cmt_lsn <> received
              AND least(was.max_cmt_lsn, received) <
                  (SELECT min(max_cmt_lsn) FROM lockstep.mcgsync
                   WHERE mcgname = was.mcgname AND recvq <> of_queue AND state <> 'I')
    INTO moves_siblings;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    IF moves_siblings THEN
        PERFORM pg_notify(channel, '');
    END IF;
    RETURN true;
END
$$;
