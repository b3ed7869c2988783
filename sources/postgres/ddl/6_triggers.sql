-- The event triggers. None lets an error of its own reach the application.

-- Fires just before each trigger that needs to know who ran the statement, which SECURITY DEFINER
-- hides. It runs under the application's search_path, so it names everything in full.
CREATE FUNCTION lockstep_source.note_session() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_catalog.set_config('lockstep.session', pg_catalog.json_build_object(
        'role', CURRENT_USER, 'quiet', pg_catalog.current_setting('lockstep.quiet', true),
        'settings', pg_catalog.json_build_object(
            'search_path', pg_catalog.current_setting('search_path'),
            'DateStyle', pg_catalog.current_setting('DateStyle'),
            'IntervalStyle', pg_catalog.current_setting('IntervalStyle'),
            'TimeZone', pg_catalog.current_setting('TimeZone'),
            'lc_monetary', pg_catalog.current_setting('lc_monetary'),
            'standard_conforming_strings',
                pg_catalog.current_setting('standard_conforming_strings'),
            'backslash_quote', pg_catalog.current_setting('backslash_quote'),
            'array_nulls', pg_catalog.current_setting('array_nulls'),
            'transform_null_equals', pg_catalog.current_setting('transform_null_equals'),
            'xmloption', pg_catalog.current_setting('xmloption'),
            'check_function_bodies', pg_catalog.current_setting('check_function_bodies'),
            'default_table_access_method',
                pg_catalog.current_setting('default_table_access_method'),
            'default_text_search_config', pg_catalog.current_setting('default_text_search_config'),
            'extra_float_digits', pg_catalog.current_setting('extra_float_digits'),
            'bytea_output', pg_catalog.current_setting('bytea_output')))::pg_catalog.text, true);
END $$;

-- Lockstep's own statements are not replicated. No other role can claim that.
CREATE FUNCTION lockstep_source.is_ours(session jsonb) RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
    IF session->>'quiet' IS DISTINCT FROM 'on' THEN
        RETURN false;
    END IF;
    RETURN EXISTS (SELECT FROM pg_authid WHERE rolname = (session->>'role')::name
                   AND (rolsuper OR rolreplication));
END $$;

-- These statements write rows before their record. No other is logged at its start: that would make
-- DROP INDEX CONCURRENTLY fail.
CREATE FUNCTION lockstep_source.log_start() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT lockstep_source.in_extension() THEN
        PERFORM lockstep_source.write('start', jsonb_build_object('tag', TG_TAG), NULL);
    END IF;
EXCEPTION WHEN OTHERS THEN
    PERFORM lockstep_source.write_failure(TG_TAG, SQLERRM);
END $$;

-- A new access method alone, which is reason 8, changes no value.
CREATE FUNCTION lockstep_source.note_rewrite() RETURNS event_trigger LANGUAGE plpgsql AS $$
DECLARE
    context text;
BEGIN
    GET DIAGNOSTICS context = PG_CONTEXT;
    INSERT INTO lockstep_source.rewritten
        SELECT txid_current(), lockstep_source.depth(lockstep_source.caller(context)), relation,
            pg_event_trigger_table_rewrite_reason()
        FROM lockstep_source.tables WHERE relation = pg_event_trigger_table_rewrite_oid()
            AND pg_event_trigger_table_rewrite_reason() <> 8;
EXCEPTION WHEN OTHERS THEN
    PERFORM lockstep_source.write_failure(TG_TAG, SQLERRM);
END $$;

-- What is to be replayed goes through the log. Anyone can change a setting, so that only says which
-- tables to look at.
CREATE FUNCTION lockstep_source.log_drop() RETURNS event_trigger LANGUAGE plpgsql AS $$
DECLARE
    named jsonb;
    context text;
BEGIN
    IF lockstep_source.is_ours(current_setting('lockstep.session')::jsonb) THEN
        RETURN;
    END IF;
    GET DIAGNOSTICS context = PG_CONTEXT;
    -- Another function of its name would be taken for it.
    IF strpos(context, 'SQL function "') > 0 THEN
        PERFORM lockstep_source.write_failure(TG_TAG, object_identity || ' was dropped as it ran')
            FROM pg_event_trigger_dropped_objects() WHERE classid = 'pg_proc'::regclass
            AND strpos(context, format('SQL function "%s"', address_names[2])) > 0 LIMIT 1;
    END IF;
    PERFORM set_config('lockstep.dropped', array_agg(CASE
            WHEN object_type = 'index' THEN
                (SELECT relation::oid FROM lockstep_source.tables WHERE indexes @> ARRAY[objid])
            WHEN object_type = 'trigger' THEN
                to_regclass(format('%I.%I', address_names[1], address_names[2]))::oid
            ELSE objid END)::text, true)
        FROM pg_event_trigger_dropped_objects()
        WHERE NOT is_temporary AND object_type IN ('table', 'table column', 'index', 'trigger');
    IF NOT starts_with(TG_TAG, 'DROP') OR lockstep_source.in_extension() THEN
        RETURN;
    END IF;
    SELECT jsonb_agg(jsonb_build_object('type', object_type, 'identity', object_identity,
        'names', address_names::text, 'arguments', address_args::text, 'is_replicated',
        NOT is_temporary
            AND lockstep_source.is_replicated(object_type, schema_name, address_names)))
        INTO named FROM pg_event_trigger_dropped_objects() WHERE original;
    IF named @> '[{"is_replicated": true}]' THEN
        PERFORM lockstep_source.write('dropped', named, NULL);
        PERFORM set_config('lockstep.has_dropped', 'on', true);
    END IF;
EXCEPTION WHEN OTHERS THEN
    PERFORM lockstep_source.write_failure(TG_TAG, SQLERRM);
END $$;

CREATE FUNCTION lockstep_source.write_statement(tag text, caller text, detail jsonb, tables jsonb)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    has_dropped bool := lockstep_source.take('lockstep.has_dropped') IS NOT NULL;
    objects jsonb := lockstep_source.objects();
    rewrites jsonb;
BEGIN
    IF tag IN ('REFRESH MATERIALIZED VIEW', 'REINDEX')
        OR split_part(tag, ' ', 2) IN ('PUBLICATION', 'SUBSCRIPTION')
        OR objects IS NULL AND NOT has_dropped AND tag <> 'DROP OWNED' THEN
        IF tag IN ('CREATE TABLE AS', 'SELECT INTO', 'CREATE EXTENSION', 'ALTER EXTENSION')
            OR has_dropped THEN
            PERFORM lockstep_source.write('skipped', jsonb_build_object('tag', tag), NULL);
        END IF;
        RETURN;
    END IF;
    IF tag IN ('ALTER TABLE', 'ALTER TYPE') THEN
        PERFORM FROM lockstep_source.rewritten WHERE xid = txid_current();
        IF FOUND THEN
            rewrites := lockstep_source.take_rewrites(tag, caller, tables);
        END IF;
    END IF;
    IF starts_with(caller, 'SQL function "') THEN
        detail := detail || lockstep_source.function_bodies(caller);
    END IF;
    IF tag IN ('CREATE TABLE AS', 'SELECT INTO', 'CREATE EXTENSION', 'GRANT', 'REVOKE')
        OR jsonb_array_length(tables) > 1 THEN
        detail := detail || lockstep_source.particulars(tag, tables);
    END IF;
    PERFORM lockstep_source.write('statement', detail || jsonb_build_object(
            'tag', tag, 'objects', objects, 'tables', tables, 'rewrites', rewrites),
        lockstep_source.unsent_text(detail->>'text_id', caller));
    IF rewrites IS NOT NULL THEN
        PERFORM lockstep_source.write_rewrites(rewrites);
    END IF;
END $$;

-- Tables are settled apart from the record, so that the application can write to them even if the
-- record fails.
CREATE FUNCTION lockstep_source.log_statement() RETURNS event_trigger LANGUAGE plpgsql AS $$
DECLARE
    caller text;
    detail jsonb;
    is_script bool;
    tables jsonb;
BEGIN
    GET DIAGNOSTICS caller = PG_CONTEXT;
    detail := current_setting('lockstep.session');
    IF lockstep_source.is_ours(detail) THEN
        RETURN;
    END IF;
    caller := lockstep_source.caller(caller);
    is_script := lockstep_source.in_extension();
    IF NOT is_script AND split_part(TG_TAG, ' ', 1) IN
        ('CREATE', 'ALTER', 'DROP', 'COMMENT', 'GRANT', 'REVOKE', 'SECURITY', 'IMPORT') THEN
        detail := detail || lockstep_source.count_firing(caller);
    END IF;
    tables := lockstep_source.settle_each(
        lockstep_source.touched(TG_TAG, lockstep_source.take('lockstep.dropped')));
    IF current_setting('lockstep.withholds', true) = 'on' THEN
        PERFORM lockstep_source.publish_again();
    END IF;
    IF TG_TAG = 'ALTER SCHEMA' THEN
        PERFORM lockstep_source.announce_renames(tables);
    ELSIF TG_TAG = 'ALTER TABLE' AND current_setting('server_version_num')::int < 150000 THEN
        PERFORM lockstep_source.announce_roots(tables);
    ELSIF TG_TAG = 'CREATE PUBLICATION' THEN
        PERFORM FROM pg_publication p JOIN pg_event_trigger_ddl_commands() ON objid = p.oid
            WHERE puballtables;
        IF FOUND THEN
            RAISE WARNING 'subscribers to this publication need the tables in lockstep_source';
        END IF;
    END IF;
    BEGIN
        IF NOT is_script THEN
            PERFORM lockstep_source.write_statement(TG_TAG, caller, detail, tables);
        END IF;
    EXCEPTION WHEN OTHERS THEN
        PERFORM lockstep_source.write_failure(TG_TAG, SQLERRM);
    END;
EXCEPTION WHEN OTHERS THEN
    PERFORM lockstep_source.write_failure(TG_TAG, SQLERRM);
END $$;

