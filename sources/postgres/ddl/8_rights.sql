-- The functions that others call run with their owner's rights, and under settings that no session
-- can change. Scans go by index, so that serializable transactions do not meet on our tables.
DO $$
DECLARE
    entry record;
BEGIN
    FOR entry IN SELECT oid::regprocedure AS signature,
            prorettype IN ('trigger'::regtype, 'event_trigger'::regtype) AS is_trigger
        FROM pg_proc WHERE pronamespace = 'lockstep_source'::regnamespace AND proname IN (
            'log_start', 'note_rewrite', 'log_drop', 'log_statement', 'log_truncate', 'add_group',
            'rows_bytes', 'adopt_tables', 'publish_all', 'finish_publishing', 'unpublish',
            'remove_group')
    LOOP
        EXECUTE format($f$ALTER FUNCTION %s SECURITY DEFINER SET search_path = pg_catalog, pg_temp
            SET lockstep.quiet = 'on' SET lc_messages = 'C' SET client_min_messages = warning
            SET standard_conforming_strings = on SET quote_all_identifiers = off
            SET transform_null_equals = off SET array_nulls = on
            SET DateStyle = 'ISO, MDY' SET IntervalStyle = postgres SET TimeZone = 'UTC'
            SET extra_float_digits = 3 SET bytea_output = hex SET lc_monetary = 'C'
            SET jit = off SET max_parallel_workers_per_gather = 0 SET enable_seqscan = off
            SET plan_cache_mode = force_generic_plan %s$f$, entry.signature,
            -- The application queues behind a wait for a lock, so a group's is a short one.
            CASE WHEN NOT entry.is_trigger THEN 'SET lock_timeout = 200' END);
    END LOOP;
END $$;

-- Whatever default privileges have given away is taken back.
DO $$
DECLARE
    grantee text;
    kind text;
BEGIN
    FOR grantee IN SELECT 'PUBLIC' UNION SELECT a.grantee::regrole::text
        FROM pg_default_acl, aclexplode(defaclacl) a
        WHERE a.grantee <> 0 AND pg_get_userbyid(a.grantee) <> current_user
    LOOP
        FOREACH kind IN ARRAY
            ARRAY['', 'ALL TABLES IN', 'ALL SEQUENCES IN', 'ALL FUNCTIONS IN']
        LOOP
            EXECUTE format('REVOKE ALL ON %s SCHEMA lockstep_source FROM %s', kind, grantee);
        END LOOP;
    END LOOP;
END $$;
