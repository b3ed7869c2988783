-- The event triggers. None lets an error of its own reach the application.

-- Fires just before each trigger that needs to know who ran the statement, which SECURITY DEFINER
-- hides. It runs under the application's search_path, so it names everything in full.
CREATE FUNCTION lockstep_source.note_session() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_catalog.set_config('lockstep.session', pg_catalog.json_build_object(
        'role', CURRENT_USER, 'quiet', pg_catalog.current_setting('lockstep.quiet', true),
        'settings', pg_catalog.json_object_agg(name, pg_catalog.current_setting(name, true))
        )::pg_catalog.text, true)
    FROM pg_catalog.unnest('{search_path, DateStyle, IntervalStyle, TimeZone, lc_monetary,
        standard_conforming_strings, backslash_quote, array_nulls, transform_null_equals, xmloption,
        check_function_bodies, default_table_access_method, default_text_search_config,
        extra_float_digits, bytea_output}'::pg_catalog.text[]) AS name;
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
    setting text;
BEGIN
    GET DIAGNOSTICS setting = PG_CONTEXT;
    setting := lockstep_source.setting_for('rewritten', lockstep_source.caller(setting));
    PERFORM set_config(setting, format('%s %s:%s', current_setting(setting, true),
        pg_event_trigger_table_rewrite_oid(), pg_event_trigger_table_rewrite_reason()), true)
    WHERE pg_event_trigger_table_rewrite_reason() <> 8;
EXCEPTION WHEN OTHERS THEN
    PERFORM lockstep_source.write_failure(TG_TAG, SQLERRM);
END $$;

-- What is to be replayed goes through the log. Anyone can change a setting, so that only says which
-- tables to look at.
CREATE FUNCTION lockstep_source.log_drop() RETURNS event_trigger LANGUAGE plpgsql AS $$
DECLARE
    named jsonb;
BEGIN
    IF lockstep_source.is_ours(current_setting('lockstep.session')::jsonb) THEN
        RETURN;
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
        NOT is_temporary AND lockstep_source.is_replicated(object_type, schema_name, address_names)))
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
    noted text := lockstep_source.take(lockstep_source.setting_for('rewritten', caller));
    has_dropped bool := lockstep_source.take('lockstep.has_dropped') IS NOT NULL;
    objects jsonb;
    rewrites jsonb;
BEGIN
    SELECT jsonb_agg(jsonb_build_object('type', a.type, 'identity', object_identity,
            'names', object_names::text, 'arguments', object_args::text))
        INTO objects FROM pg_event_trigger_ddl_commands()
        LEFT JOIN pg_identify_object_as_address(classid, objid, objsubid) a ON true
        WHERE NOT in_extension AND lockstep_source.is_replicated(a.type, schema_name, object_names);
    IF tag ~ '^(REFRESH|REINDEX)| (PUBLICATION|SUBSCRIPTION)$'
        OR objects IS NULL AND NOT has_dropped AND tag <> 'DROP OWNED' THEN
        IF tag IN ('CREATE TABLE AS', 'SELECT INTO', 'CREATE EXTENSION', 'ALTER EXTENSION')
            OR has_dropped THEN
            PERFORM lockstep_source.write('skipped', jsonb_build_object('tag', tag), NULL);
        END IF;
        RETURN;
    END IF;
    IF noted IS NOT NULL THEN
        rewrites := lockstep_source.rewrites(noted);
    END IF;
    PERFORM lockstep_source.write('statement', detail || lockstep_source.particulars(tag, tables)
        || jsonb_build_object('tag', tag, 'objects', objects, 'tables', tables,
                              'rewrites', rewrites),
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
    IF NOT is_script AND TG_TAG ~ '^(CREATE|ALTER|DROP|COMMENT|GRANT|REVOKE|SECURITY|IMPORT)' THEN
        detail := detail || lockstep_source.count_firing(caller);
    END IF;
    SELECT jsonb_agg(change) INTO tables FROM (SELECT DISTINCT unnest(
            lockstep_source.touched(TG_TAG, lockstep_source.take('lockstep.dropped')))) AS t(rel),
        lockstep_source.settle(rel) AS change WHERE rel IS NOT NULL;
    IF TG_TAG = 'ALTER SCHEMA' THEN
        PERFORM lockstep_source.announce_renames(tables);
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

