-- Triggers and rules that would fire in a replica's session, and are kept from it until promotion.
-- One that was ALWAYS ('A') is now ORIGIN, and one that was REPLICA ('R') is now disabled. A row
-- whose trigger has since been given any other mode says nothing.
CREATE TABLE lockstep.lockstep_held_triggers (
    mcgname text NOT NULL,
    relation regclass NOT NULL,
    kind text NOT NULL CHECK (kind IN ('trigger', 'rule')),
    name text NOT NULL,
    mode text NOT NULL CHECK (mode IN ('A', 'R')),
    PRIMARY KEY (relation, kind, name)
);

-- Functions that have been given a search_path until promotion. `setting` is the entry that this
-- added to proconfig. The signature is text because pg_upgrade refuses a regprocedure column.
CREATE TABLE lockstep.lockstep_pinned_functions (
    mcgname text NOT NULL,
    signature text PRIMARY KEY,
    setting text NOT NULL
);

-- How far a load has got with a schema that takes several transactions to create. The rows are
-- deleted by the last of them.
CREATE TABLE lockstep.lockstep_restores (
    mcgname text NOT NULL,
    whole boolean NOT NULL, -- Every object of the source is to be made, not only what tables need.
    made bigint[] NOT NULL, -- Hashes of the objects that one transaction made.
    tables text[] NOT NULL  -- Those that were missing. Empty but for a load's first transaction.
);

-- The large tables that a load is copying in ranges: see targets/shadow.h.
CREATE TABLE lockstep.lockstep_shadows (
    mcgname text NOT NULL,
    table_name text NOT NULL,
    shadow_name text NOT NULL,
    design text NOT NULL, -- The ranges are resumed only while this and the origin stay the same.
    origin text NOT NULL,
    snapshot_lsn bigint NOT NULL,
    horizon bigint NOT NULL,
    row_count bigint NOT NULL,
    first_blocks bigint[] NOT NULL DEFAULT '{}',
    end_blocks bigint[] NOT NULL DEFAULT '{}',
    PRIMARY KEY (mcgname, table_name)
);

-- The latest time at the source that a row accounts for, in microseconds since 1970; 0 if unknown.
ALTER TABLE lockstep.lockstep_progress ADD COLUMN source_time_us bigint NOT NULL DEFAULT 0;
ALTER TABLE lockstep.lockstep_ranges ADD COLUMN source_time_us bigint NOT NULL DEFAULT 0;

-- As in the first step, and keeps the source's time too.
DROP FUNCTION lockstep.record_step;
CREATE FUNCTION lockstep.record_step(of_group text, of_queue text, afters bigint[],
                                     throughs bigint[], highest bigint, source_time bigint,
                                     reason text) RETURNS void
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
        SELECT of_group, of_queue, a, t, highest, source_time
        FROM unnest(afters, throughs) AS step (a, t) WHERE t > a;
        RETURN;
    END IF;

    IF cardinality(afters) = 1 AND afters[1] <= mark AND NOT EXISTS (
        SELECT FROM lockstep.lockstep_ranges
        WHERE mcgname = of_group AND recvq = of_queue AND through_lsn >= mark)
    THEN
        UPDATE lockstep.lockstep_progress
        SET watermark = greatest(mark, throughs[1]), highest_lsn = greatest(highest_lsn, highest),
            source_time_us = greatest(source_time_us, source_time)
        WHERE mcgname = of_group AND recvq = of_queue;
        RETURN;
    END IF;

    -- Ranges that touch form a run. A stored one that touches nothing is not written again.
    WITH pieces (a, t, h, s, stored) AS (
        SELECT after_lsn, through_lsn, highest_lsn, source_time_us, ctid
        FROM lockstep.lockstep_ranges
        WHERE mcgname = of_group AND recvq = of_queue AND through_lsn >= mark
        UNION ALL
        SELECT a, t, highest, source_time, NULL
        FROM unnest(afters || 0::bigint, throughs || mark) AS step (a, t)
    ), edges AS (
        SELECT *, a > max(t) OVER (ORDER BY a, t ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
                  AS starts_run
        FROM pieces
    ), numbered AS (
        SELECT *, count(*) FILTER (WHERE starts_run) OVER (ORDER BY a, t) AS run FROM edges
    ), runs AS (
        SELECT run, min(a) AS a, max(t) AS t, max(h) AS h, max(s) AS s, array_agg(stored) AS stored,
               count(*) > 1 OR count(stored) = 0 AS is_new
        FROM numbered GROUP BY run
    ), deleted AS (
        DELETE FROM lockstep.lockstep_ranges
        WHERE ctid = ANY (ARRAY(SELECT unnest(stored) FROM runs WHERE is_new))
    ), inserted AS (
        INSERT INTO lockstep.lockstep_ranges
        SELECT of_group, of_queue, a, t, h, s FROM runs WHERE is_new AND run > 0
    )
    UPDATE lockstep.lockstep_progress
    SET watermark = (SELECT t FROM runs WHERE run = 0),
        highest_lsn = greatest(highest_lsn, (SELECT max(h) FROM runs)),
        source_time_us = greatest(source_time_us, (SELECT max(s) FROM runs))
    WHERE mcgname = of_group AND recvq = of_queue;
END
$$;

-- What a failover needs when only the target is left: see targets/record.h.
CREATE TABLE lockstep.lockstep_groups (
    mcgname text NOT NULL PRIMARY KEY,
    revision bigint NOT NULL, -- Rises with every write of this row or of the group's facts.
    stage text NOT NULL CHECK (stage IN ('following', 'fenced', 'promoting', 'promoted')),
    fenced_us bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 20, vacuum_truncate = false);

-- Copied from the control store: see coordinator/rules/recorded_group.c.
CREATE TABLE lockstep.lockstep_facts (
    mcgname text NOT NULL,
    kind text NOT NULL,
    parent text NOT NULL,
    name text NOT NULL,
    value text NOT NULL,
    PRIMARY KEY (mcgname, kind, parent, name)
) WITH (fillfactor = 50, vacuum_truncate = false);

-- For users: where each group stands, in the reader's own snapshot. A queue has applied up to the
-- first gap among its watermark and its ranges.
CREATE VIEW lockstep.lockstep_position AS
SELECT g.mcgname, q.lsn,
       CASE WHEN q.time_us > 0 AND q.lsn >= coalesce(q.highest_lsn, 0)
            THEN timestamptz 'epoch' + q.time_us * interval '1 microsecond' END AS source_time,
       q.lsn >= greatest(q.highest_lsn, c.copied_lsn) AND NOT f.lacks_rows AS at_one_point,
       coalesce(f.diverged, q.diverged) AS diverged,
       g.stage = 'promoted' OR f.failed_over AS failed_over
FROM lockstep.lockstep_groups g,
LATERAL (
    SELECT min(lsn) AS lsn, max(highest_lsn) AS highest_lsn, min(diverged) AS diverged,
           max(time_us) AS time_us
    FROM lockstep.lockstep_facts member
    LEFT JOIN (SELECT mcgname, recvq, watermark, highest_lsn AS h, source_time_us AS s, diverged
               FROM lockstep.lockstep_progress) p ON p.mcgname = g.mcgname AND recvq = member.name,
    LATERAL (
        SELECT min(reach) FILTER (WHERE following IS NULL OR following > reach) AS lsn,
               max(h) AS highest_lsn, max(s) AS time_us
        FROM (SELECT h, s, max(t) OVER w AS reach, lead(a) OVER w AS following
              FROM (SELECT 0::bigint, greatest(p.watermark, member.value::bigint), p.h, p.s
                    UNION ALL
                    SELECT after_lsn, through_lsn, highest_lsn, source_time_us
                    FROM lockstep.lockstep_ranges r
                    WHERE r.mcgname = p.mcgname AND r.recvq = p.recvq
                      AND through_lsn >= p.watermark) AS pieces (a, t, h, s)
              WINDOW w AS (ORDER BY a, t)) edges
    ) applied
    WHERE member.mcgname = g.mcgname AND member.kind = 'queue'
) q,
LATERAL (
    SELECT coalesce(max(copied_lsn), 0) AS copied_lsn FROM lockstep.lockstep_copies
    WHERE mcgname = g.mcgname
) c,
LATERAL (
    SELECT bool_or(name IN ('load_due', 'lost_copy')) AS lacks_rows,
           bool_or(name = 'failover_lsn') AS failed_over,
           min(value) FILTER (WHERE name = 'diverged') AS diverged
    FROM lockstep.lockstep_facts WHERE mcgname = g.mcgname AND kind = 'group'
) f;

-- The sandbox in which statements and code from the source run: see targets/postgres/sandbox.h.

-- Makes the session's temporary objects for a role, and returns the name of its table. They are
-- temporary because the role may not use this schema.
CREATE FUNCTION lockstep.open_sandbox(role_name text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    sandbox text := 'pg_temp.lockstep_sandbox_' || quote_ident(role_name)::regrole::oid;
BEGIN
    IF NOT pg_has_role(role_name, 'USAGE') THEN
        RAISE 'role % may not act as role %', current_user, role_name
        USING ERRCODE = 'insufficient_privilege',
              HINT = format('at the target, run: GRANT %I TO %I;', role_name, current_user);
    END IF;
    IF to_regclass('pg_temp.lockstep_answer') IS NULL THEN
        CREATE TABLE pg_temp.lockstep_answer (row_count bigint, answer text);
        GRANT INSERT ON pg_temp.lockstep_answer TO PUBLIC;

        CREATE FUNCTION pg_temp.lockstep_call() RETURNS boolean LANGUAGE plpgsql AS $call$
        DECLARE
            command text := current_setting('lockstep_call.statement', true);
            arguments text[];
            asks boolean;
            met bigint;
            answer text;
        BEGIN
            IF coalesce(command, '') = '' THEN
                RETURN false;
            END IF;
            PERFORM set_config('lockstep_call.statement', '', true);
            arguments := current_setting('lockstep_call.arguments');
            asks := current_setting('lockstep_call.asks');
            PERFORM pg_catalog.set_config(key, value, true)
            FROM json_each_text(current_setting('lockstep_call.settings')::json);
            IF asks THEN
                EXECUTE command INTO answer USING arguments;
            ELSE
                EXECUTE command USING arguments;
            END IF;
            GET DIAGNOSTICS met = ROW_COUNT;
            INSERT INTO pg_temp.lockstep_answer VALUES (met, answer);
            RETURN false;
        END
        $call$;

        -- Only an immutable function may be the predicate of an index.
        CREATE FUNCTION pg_temp.lockstep_enter(integer) RETURNS boolean LANGUAGE plpgsql IMMUTABLE
        AS 'BEGIN RETURN pg_temp.lockstep_call(); END';
        CREATE FUNCTION pg_temp.refuse(condition text, reason text) RETURNS void LANGUAGE plpgsql
        AS 'BEGIN RAISE USING ERRCODE = condition, MESSAGE = reason; END';
        GRANT EXECUTE ON FUNCTION pg_temp.lockstep_call, pg_temp.lockstep_enter, pg_temp.refuse
        TO PUBLIC;
    END IF;
    IF to_regclass(sandbox) IS NULL THEN
        EXECUTE format('CREATE TABLE %1$s (one integer);'
                       'CREATE INDEX ON %1$s (one) WHERE pg_temp.lockstep_enter(one);'
                       'INSERT INTO %1$s VALUES (1);'
                       'ALTER TABLE %1$s ALTER one SET STATISTICS 0, OWNER TO %2$I',
                       sandbox, role_name);
    END IF;
    RETURN sandbox;
END
$$;

-- Runs `command` as a role, with `arguments` as $1 and under the object `settings`. With
-- `asks`, `answer` is the first value that it returns. `relation` is the table whose rows it is
-- about: Lockstep sees every row, so row security must not hold its owner to the policies.
CREATE FUNCTION lockstep.run_as(role_name text, command text, relation oid DEFAULT 0,
                                asks boolean DEFAULT false, arguments text[] DEFAULT '{}',
                                settings json DEFAULT '{}', OUT row_count bigint, OUT answer text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    sandbox text := lockstep.open_sandbox(role_name);
    is_forced boolean := EXISTS (SELECT FROM pg_class WHERE oid = relation
                                 AND relrowsecurity AND relforcerowsecurity);
    temporary_objects text := lockstep.temporary_objects();
BEGIN
    IF is_forced THEN
        EXECUTE format('ALTER TABLE %s NO FORCE ROW LEVEL SECURITY', relation::regclass);
    END IF;
    PERFORM set_config('lockstep_call.statement', command, true),
            set_config('lockstep_call.arguments', arguments::text, true),
            set_config('lockstep_call.settings', settings::text, true),
            set_config('lockstep_call.asks', asks::text, true);
    EXECUTE 'ANALYZE ' || sandbox;
    PERFORM set_config('lockstep_call.statement', '', true);

    -- A temporary type would take the place of any other of its name in the session's statements.
    IF lockstep.temporary_objects() <> temporary_objects THEN
        RAISE 'code that ran as role % has created or renamed a temporary object', role_name;
    END IF;
    DELETE FROM pg_temp.lockstep_answer a RETURNING a.row_count, a.answer INTO row_count, answer;
    IF NOT FOUND THEN
        RAISE 'the statement of role % was not run', role_name;
    END IF;
    -- Nothing vacuums a temporary table.
    IF pg_relation_size('pg_temp.lockstep_answer'::text::regclass) > 32768 THEN
        TRUNCATE pg_temp.lockstep_answer;
    END IF;
    IF is_forced THEN
        EXECUTE format('ALTER TABLE %s FORCE ROW LEVEL SECURITY', relation::regclass);
    END IF;
END
$$;

CREATE FUNCTION lockstep.temporary_objects() RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT string_agg(concat(objid, ' ', (SELECT relname FROM pg_class WHERE oid = objid)),
                              ',' ORDER BY objid)
            FROM pg_depend
            WHERE refclassid = 'pg_namespace'::regclass AND refobjid = pg_my_temp_schema());
END
$$;

-- Whether the object that pg_get_object_address is given exists; NULL if it cannot tell.
CREATE FUNCTION lockstep.has_object(kind text, names text[], arguments text[]) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_get_object_address(kind, names, arguments);
    RETURN true;
EXCEPTION
    WHEN undefined_object OR undefined_table OR undefined_column OR undefined_function
        OR invalid_schema_name OR wrong_object_type THEN
        RETURN false;
    WHEN invalid_parameter_value OR insufficient_privilege THEN
        RETURN NULL;
END
$$;
