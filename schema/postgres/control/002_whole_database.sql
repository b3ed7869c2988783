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

DROP FUNCTION control_publish;

-- A follower gives no `applied`, and leaves that and what goes with it to its leader.
CREATE FUNCTION control_publish(write_lock bigint, wait_ms bigint, channel text, of_queue text,
                                claimed bigint, received bigint, received_time timestamptz,
                                applied bigint, dispatched bigint, taken_up bigint,
                                pending timestamptz, kept bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    moves_siblings boolean;
BEGIN
    PERFORM set_config('synchronous_commit', 'off', true),
            set_config('lock_timeout', wait_ms::text, true), pg_advisory_xact_lock(write_lock);
    UPDATE lockstep.mcgsync s
    SET max_cmt_lsn = received, max_cmt_time = received_time, applier_generation = taken_up,
        applied_lsn = coalesce(applied, s.applied_lsn),
        dispatched_lsn = CASE WHEN applied IS NULL THEN s.dispatched_lsn ELSE dispatched END,
        pending_time = CASE WHEN applied IS NULL THEN s.pending_time ELSE pending END,
        keep_from_lsn = CASE WHEN applied IS NULL THEN s.keep_from_lsn ELSE kept END,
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

-- publish_round of coordinator/store/publish.c as one call. `queues` lists, with commas between
-- them, each queue's name, applied LSN, pending time in microseconds and keep_from_lsn.
CREATE FUNCTION control_publish_round(write_lock bigint, wait_ms bigint, leader text,
                                      claimed bigint, queues text, dispatched bigint,
                                      taken_up bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('synchronous_commit', 'off', true),
            set_config('lock_timeout', wait_ms::text, true), pg_advisory_xact_lock(write_lock);
    PERFORM FROM lockstep.mcgsync WHERE recvq = leader AND epoch = claimed;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    UPDATE lockstep.mcgsync
    SET applied_lsn = split_part(queue, ' ', 2)::bigint, dispatched_lsn = dispatched,
        keep_from_lsn = split_part(queue, ' ', 4)::bigint,
        pending_time = timestamptz 'epoch' +
                       nullif(split_part(queue, ' ', 3)::bigint, 0) * interval '1 microsecond'
    FROM unnest(string_to_array(queues, ',')) AS queue
    WHERE recvq = split_part(queue, ' ', 1) AND applier_generation <= taken_up;
    RETURN true;
END
$$;

-- See coordinator/store/forwarding.h.
ALTER TABLE mcgsync ADD COLUMN file_identity bigint NOT NULL DEFAULT 0,
                    ADD COLUMN is_forwarded smallint NOT NULL DEFAULT 0;
CREATE UNLOGGED TABLE forwarded_frames (
    recvq text COLLATE "C" NOT NULL REFERENCES recvqueues ON DELETE CASCADE,
    reader bigint NOT NULL,
    sequence bigint NOT NULL,
    answer bytea,
    PRIMARY KEY (recvq, reader)
) WITH (vacuum_truncate = false, toast.vacuum_truncate = false);
ALTER TABLE forwarded_frames ALTER answer SET STORAGE EXTERNAL, ALTER answer SET STATISTICS 0;

-- Vacuum comes too seldom for old answers, and any long snapshot stops it. So the table is emptied
-- when it has grown, and the other readers ask again.
CREATE FUNCTION control_ask_frames(of_queue text, of_reader bigint, wanted bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    usual_timeout text := current_setting('lock_timeout');
BEGIN
    IF pg_total_relation_size('lockstep.forwarded_frames') > 32 * 1024 * 1024 THEN
        BEGIN
            PERFORM set_config('lock_timeout', '50', true);
            TRUNCATE lockstep.forwarded_frames;
            PERFORM set_config('lock_timeout', usual_timeout, true);
        EXCEPTION WHEN lock_not_available THEN
            NULL; -- The next request tries again.
        END;
    END IF;
    INSERT INTO lockstep.forwarded_frames VALUES (of_queue, of_reader, wanted, NULL)
    ON CONFLICT (recvq, reader) DO UPDATE SET sequence = wanted, answer = NULL;
    UPDATE lockstep.mcgsync SET is_forwarded = 1 WHERE recvq = of_queue AND is_forwarded = 0;
END
$$;

-- The last barrier whose tables the routes follow, and the last that a queue's producer has reached.
ALTER TABLE mcgparms ADD COLUMN routed_lsn bigint NOT NULL DEFAULT 0;
ALTER TABLE recvqueues ADD COLUMN routed_lsn bigint NOT NULL DEFAULT 0;

-- The last barrier that has rewritten ignore_columns, and what that was before.
ALTER TABLE mcgparms ADD COLUMN columns_lsn bigint NOT NULL DEFAULT 0;
ALTER TABLE mcgparms ADD COLUMN earlier_columns text;

-- For a queue that a switchover has made: the queue that it mirrors, and that one's group.
ALTER TABLE recvqueues ADD COLUMN former_recvq text;
ALTER TABLE recvqueues ADD COLUMN former_mcgname text;

-- The barrier that the queue's applier has come to, and the statement that it is replaying.
ALTER TABLE mcgsync ADD COLUMN barrier_lsn bigint;
ALTER TABLE mcgsync ADD COLUMN barrier_statement text;

-- A repair has begun to mend a gap, and has not finished.
ALTER TABLE mcgparms ADD COLUMN mending integer NOT NULL DEFAULT 0;

-- A group that exists goes on without replicating schema changes until its operator says otherwise.
INSERT INTO settings (name, key, value) SELECT mcgname, 'ddl', 'off' FROM mcgparms
WHERE source IS NOT NULL;

-- Where a queue gave up tables. No other passes that LSN until this one has applied through it.
CREATE TABLE moves (
    recvq text COLLATE "C" NOT NULL REFERENCES recvqueues ON DELETE CASCADE,
    lsn bigint NOT NULL,
    PRIMARY KEY (recvq, lsn)
);

-- For a source that only streams: where its capture reads on, the last transaction before that,
-- the transaction that is its load, and whether that one replaces the target's rows.
ALTER TABLE source_slots ADD COLUMN stream_position text;
ALTER TABLE source_slots ADD COLUMN position_lsn bigint NOT NULL DEFAULT 0;
ALTER TABLE source_slots ADD COLUMN first_lsn bigint NOT NULL DEFAULT 0;
ALTER TABLE mcgparms ADD COLUMN replaces_rows integer NOT NULL DEFAULT 0;

-- See applier/schedule/retention.h.
ALTER TABLE mcgsync ADD COLUMN keep_from_lsn bigint NOT NULL DEFAULT 0;
