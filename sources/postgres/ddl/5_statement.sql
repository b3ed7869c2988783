-- Which statement has fired a trigger, and what it has made.

-- Whether an extension's script is running: only then does this call get as far as its argument.
CREATE FUNCTION lockstep_source.in_extension() RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_extension_config_dump(0, '');
    RETURN true;
EXCEPTION
    WHEN feature_not_supported THEN RETURN false;
    WHEN undefined_table THEN RETURN true;
END $$;

-- From a trigger's PG_CONTEXT, what lies outside it: '' for a statement that the client has sent.
CREATE FUNCTION lockstep_source.caller(context text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT substr(context, strpos(context || E'\n', E'\n') + 1)
$$;

-- The name of a setting that statements which run inside this one do not share.
CREATE FUNCTION lockstep_source.setting_for(purpose text, caller text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT 'lockstep.' || purpose || '_' || cardinality(string_to_array(caller, E'\n'))::text
$$;

-- Reads a setting of the transaction, and clears it.
CREATE FUNCTION lockstep_source.take(setting text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    value text := nullif(current_setting(setting, true), '');
BEGIN
    IF value IS NOT NULL THEN
        PERFORM set_config(setting, '', true);
    END IF;
    RETURN value;
END $$;

-- One text can hold many statements. `text_id` tells texts apart, and `ordinal` counts the firings
-- in this one. A client's text may roll some back and go on; a function's text starts again.
CREATE FUNCTION lockstep_source.count_firing(caller text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    stamp int8 := (extract(epoch FROM statement_timestamp()) * 1000000)::int8;
    id text := stamp;
    counter int8 := (stamp % (1::int8 << 40)) << 22;
    setting text;
    noted text;
BEGIN
    IF caller <> '' THEN
        id := encode(sha256(convert_to(caller, getdatabaseencoding())), 'hex');
        setting := lockstep_source.setting_for('firings', caller);
        noted := current_setting(setting, true);
        counter := CASE WHEN starts_with(noted, id) THEN substr(noted, 65)::int8 ELSE 0 END + 1;
        PERFORM set_config(setting, id || counter, true);
        RETURN jsonb_build_object('text_id', id, 'ordinal', counter, 'is_nested', true);
    END IF;
    BEGIN
        IF currval('lockstep_source.counter') >> 22 = counter >> 22 THEN
            counter := currval('lockstep_source.counter');
        END IF;
    EXCEPTION WHEN object_not_in_prerequisite_state THEN
        NULL;
    END;
    counter := setval('lockstep_source.counter', counter + 1);
    RETURN jsonb_build_object('text_id', id, 'ordinal', counter % (1 << 22));
END $$;

-- NULL if the transaction's last record had the same text.
CREATE FUNCTION lockstep_source.unsent_text(id text, caller text) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
    IF id IS NULL OR id = current_setting('lockstep.text_id', true) THEN
        RETURN NULL;
    END IF;
    PERFORM set_config('lockstep.text_id', id, true);
    RETURN coalesce(nullif(caller, ''), current_query());
END $$;

-- False for what is temporary, or Lockstep's own. A trigger, a rule or a policy has no schema.
CREATE FUNCTION lockstep_source.is_replicated(type text, schema text, names text[]) RETURNS bool
LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(schema, CASE WHEN type IN ('schema', 'trigger', 'rule', 'policy')
                                 THEN names[1] END, '') !~ '^(pg_temp(_\d+)?|lockstep(_source)?)$'
        AND (type = 'trigger' AND starts_with(names[3], '_lockstep_')) IS NOT TRUE
$$;

-- The tables that the statement may have changed. `dropped` is what log_drop() has gathered.
CREATE FUNCTION lockstep_source.touched(tag text, dropped text) RETURNS oid[]
LANGUAGE plpgsql AS $$
DECLARE
    touched oid[] := coalesce(dropped, '{}');
BEGIN
    touched := touched || ARRAY(SELECT coalesce(
            (SELECT indrelid FROM pg_index WHERE indexrelid = objid), objid)
        FROM pg_event_trigger_ddl_commands() WHERE classid = 'pg_class'::regclass);
    IF tag = 'ALTER SCHEMA' THEN
        touched := touched || ARRAY(SELECT oid FROM pg_class WHERE relkind IN ('r', 'p')
            AND relnamespace IN (SELECT objid FROM pg_event_trigger_ddl_commands()));
    ELSIF tag IN ('CREATE EXTENSION', 'ALTER EXTENSION') THEN
        touched := touched || ARRAY(SELECT objid FROM pg_depend
            WHERE classid = 'pg_class'::regclass AND deptype = 'e');
    END IF;
    RETURN touched;
END $$;

-- A concurrent DETACH, unlike the plain one that is replayed, can leave the partition a constraint.
CREATE FUNCTION lockstep_source.checks_after_detach(tables jsonb) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT format('DO %L', 'BEGIN ' || string_agg(format(
            'BEGIN ALTER TABLE %s ADD CONSTRAINT %I %s;'
            ' EXCEPTION WHEN duplicate_object THEN NULL; END;',
            conrelid::regclass, conname, pg_get_constraintdef(k.oid)), ' ') || ' END')
        FROM jsonb_array_elements(tables) t
        JOIN pg_constraint k ON conrelid = to_regclass(t#>>'{after,sql}') AND contype = 'c'
        WHERE t @> '{"before": {"is_partition": true}, "after": {"is_partition": false}}'
        HAVING count(*) > 0);
END $$;

-- What only some statements need in order to be replayed.
CREATE FUNCTION lockstep_source.particulars(tag text, tables jsonb) RETURNS jsonb
LANGUAGE plpgsql AS $$
BEGIN
    IF tag IN ('CREATE TABLE AS', 'SELECT INTO') THEN
        RETURN jsonb_build_object('statement', (SELECT lockstep_source.creation_of(objid)
            FROM pg_event_trigger_ddl_commands() WHERE object_type = 'table'));
    ELSIF tag = 'CREATE EXTENSION' THEN
        RETURN jsonb_build_object('version', (SELECT min(extversion) FROM pg_extension e
            JOIN pg_event_trigger_ddl_commands() ON objid = e.oid AND classid = e.tableoid));
    ELSIF tag IN ('GRANT', 'REVOKE') AND pg_my_temp_schema() <> 0 THEN
        RETURN jsonb_build_object('temporary', ARRAY(
            SELECT relname FROM pg_class WHERE relnamespace = pg_my_temp_schema()));
    ELSIF tables @> '[{"before": {"is_partition": true}, "after": {"is_partition": false}}]' THEN
        RETURN jsonb_build_object('checks', lockstep_source.checks_after_detach(tables));
    END IF;
    RETURN '{}';
END $$;

