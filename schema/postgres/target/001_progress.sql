-- What each queue has applied, written in the same transaction as the rows. The spare room lets
-- every update stay on its page, so the table does not depend on vacuum.
CREATE TABLE lockstep.lockstep_progress (
    mcgname text NOT NULL,
    recvq text NOT NULL,
    epoch bigint NOT NULL,
    watermark bigint NOT NULL DEFAULT 0,
    highest_lsn bigint NOT NULL DEFAULT 0,
    diverged text,
    divergences bigint NOT NULL DEFAULT 0, -- Rises with each, though only the first reason is kept.
    promoted_lsn bigint, -- The failover, and the gap, for which sequences were last moved.
    promoted_gap bigint,
    PRIMARY KEY (mcgname, recvq)
) WITH (fillfactor = 20, vacuum_truncate = false);

-- LSNs that are committed but not yet part of the watermark. Rows may overlap. One that ends below
-- the watermark says nothing, so readers start there in the index, and do not wade through the dead
-- rows that a long query keeps from vacuum.
CREATE TABLE lockstep.lockstep_ranges (
    mcgname text NOT NULL,
    recvq text NOT NULL,
    after_lsn bigint NOT NULL,
    through_lsn bigint NOT NULL,
    highest_lsn bigint NOT NULL DEFAULT 0
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000,
        autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);
CREATE INDEX ON lockstep.lockstep_ranges (mcgname, recvq, through_lsn);

-- The LSN at which a table was copied from the source.
CREATE TABLE lockstep.lockstep_copies (
    mcgname text NOT NULL,
    table_name text NOT NULL,
    copied_lsn bigint NOT NULL,
    PRIMARY KEY (mcgname, table_name)
);

-- Held shared by every transaction of a queue, and exclusively by whoever raises its epoch.
-- Stable, like convert_to, or it would not be inlined and every transaction would parse it again.
CREATE FUNCTION lockstep.queue_lock(of_group text, of_queue text) RETURNS bigint
LANGUAGE sql STABLE AS $$
    SELECT ('x' || encode(substr(sha256(convert_to(of_group || '/' || of_queue, 'UTF8')), 1, 8),
                          'hex'))::bit(64)::bigint
$$;

-- Each statement has a snapshot of its own, so the epoch is read after the lock is granted.
CREATE FUNCTION lockstep.enter_epoch(of_group text, of_queue text, claimed bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(lockstep.queue_lock(of_group, of_queue));
    PERFORM FROM lockstep.lockstep_progress
    WHERE mcgname = of_group AND recvq = of_queue AND epoch = claimed;
    IF NOT FOUND THEN
        RAISE 'epoch % of queue % is over', claimed, of_queue USING ERRCODE = 'LS001';
    END IF;
END
$$;

-- Lets a statement fail its own transaction, so that a COMMIT can be sent without waiting for it.
CREATE FUNCTION lockstep.refuse(condition text, reason text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    RAISE USING ERRCODE = condition, MESSAGE = reason;
END
$$;

-- Being volatile, it sees what was committed while its caller waited for a lock.
CREATE FUNCTION lockstep.ask(query text) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    answer bigint;
BEGIN
    EXECUTE query INTO answer;
    RETURN answer;
END
$$;

-- Called immutable so that a prepared statement keeps the answer for as long as it keeps its plan.
CREATE FUNCTION lockstep.ask_when_planning(query text) RETURNS bigint
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN lockstep.ask(query);
END
$$;

-- Adds one or more ranges to a queue's progress, and merges what is there, without waiting for
-- another transaction.
--
-- Whoever gets the lock on the queue's row merges all ranges that it can see, and only it deletes
-- any. The others just insert theirs, for a later commit to merge.
CREATE FUNCTION lockstep.record_step(of_group text, of_queue text, afters bigint[],
                                     throughs bigint[], highest bigint, reason text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    mark bigint;
BEGIN
    -- The one write that can wait, and only for a transaction that is committing.
    IF reason IS NOT NULL THEN
        UPDATE lockstep.lockstep_progress
        SET diverged = coalesce(diverged, reason), divergences = divergences + 1
        WHERE mcgname = of_group AND recvq = of_queue;
    END IF;

    SELECT watermark INTO mark FROM lockstep.lockstep_progress
    WHERE mcgname = of_group AND recvq = of_queue FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        INSERT INTO lockstep.lockstep_ranges
        SELECT of_group, of_queue, a, t, highest FROM unnest(afters, throughs) AS step (a, t)
        WHERE t > a;
        RETURN;
    END IF;

    IF cardinality(afters) = 1 AND afters[1] <= mark AND NOT EXISTS (
        SELECT FROM lockstep.lockstep_ranges
        WHERE mcgname = of_group AND recvq = of_queue AND through_lsn >= mark)
    THEN
        UPDATE lockstep.lockstep_progress
        SET watermark = greatest(mark, throughs[1]), highest_lsn = greatest(highest_lsn, highest)
        WHERE mcgname = of_group AND recvq = of_queue;
        RETURN;
    END IF;

    -- Ranges that touch form a run. A stored one that touches nothing is not written again.
    WITH pieces (a, t, h, stored) AS (
        SELECT after_lsn, through_lsn, highest_lsn, ctid FROM lockstep.lockstep_ranges
        WHERE mcgname = of_group AND recvq = of_queue AND through_lsn >= mark
        UNION ALL
        SELECT a, t, highest, NULL
        FROM unnest(afters || 0::bigint, throughs || mark) AS step (a, t)
    ), edges AS (
        SELECT *, a > max(t) OVER (ORDER BY a, t ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
                  AS starts_run
        FROM pieces
    ), numbered AS (
        SELECT *, count(*) FILTER (WHERE starts_run) OVER (ORDER BY a, t) AS run FROM edges
    ), runs AS (
        SELECT run, min(a) AS a, max(t) AS t, max(h) AS h, array_agg(stored) AS stored,
               count(*) > 1 OR count(stored) = 0 AS is_new
        FROM numbered GROUP BY run
    ), deleted AS (
        DELETE FROM lockstep.lockstep_ranges
        WHERE ctid = ANY (ARRAY(SELECT unnest(stored) FROM runs WHERE is_new))
    ), inserted AS (
        INSERT INTO lockstep.lockstep_ranges
        SELECT of_group, of_queue, a, t, h FROM runs WHERE is_new AND run > 0
    )
    UPDATE lockstep.lockstep_progress
    SET watermark = (SELECT t FROM runs WHERE run = 0),
        highest_lsn = greatest(highest_lsn, (SELECT max(h) FROM runs))
    WHERE mcgname = of_group AND recvq = of_queue;
END
$$;
