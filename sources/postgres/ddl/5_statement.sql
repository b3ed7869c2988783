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
CREATE FUNCTION lockstep_source.caller(context text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN substr(context, strpos(context || E'\n', E'\n') + 1);
END $$;

-- Greater for a statement that runs inside this one.
CREATE FUNCTION lockstep_source.depth(caller text) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    RETURN cardinality(string_to_array(caller, E'\n'));
END $$;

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
    stamp int8 := int8(date_part('epoch', statement_timestamp()) * '1e6');
    id text := stamp;
    counter int8 := (stamp & '1099511627775') << 22; -- Its low 40 bits.
    setting text;
    noted text;
BEGIN
    IF caller <> '' THEN
        id := encode(sha256(convert_to(caller, getdatabaseencoding())), 'hex');
        setting := concat('lockstep.firings_', lockstep_source.depth(caller));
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
    RETURN jsonb_build_object('text_id', id, 'ordinal', counter & '4194303');
END $$;

-- NULL if the transaction's last record had the same text.
CREATE FUNCTION lockstep_source.unsent_text(id text, caller text) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
    IF id IS NULL OR id = current_setting('lockstep.text_id', true) THEN
        RETURN NULL;
    END IF;
    id := set_config('lockstep.text_id', id, true);
    RETURN coalesce(nullif(caller, ''), current_query());
END $$;

-- Of a function in language sql the server gives only the bare name, and the statement's number.
-- Capture chooses among the bodies of all that have the name. It gets none if the statement has
-- replaced one of them, since the body that is running may be gone.
CREATE FUNCTION lockstep_source.function_bodies(caller text) RETURNS jsonb LANGUAGE sql AS $$
    SELECT jsonb_build_object('number', m[2]::int, 'bodies', ARRAY(
        SELECT DISTINCT prosrc FROM pg_proc WHERE proname = m[1]::name AND prolang = 14 -- sql
            AND provolatile = 'v' AND NOT pg_is_other_temp_schema(pronamespace)
            AND NOT EXISTS (SELECT FROM pg_event_trigger_ddl_commands() JOIN pg_proc p
                ON objid = p.oid AND classid = p.tableoid WHERE p.proname = m[1]::name)))
    FROM regexp_match(caller, '^SQL function "([^\n]*)" statement (\d+)(?:\n|$)') m
$$;

-- False for what is temporary, or Lockstep's own. A trigger, a rule or a policy has no schema.
CREATE FUNCTION lockstep_source.is_replicated(type text, schema text, names text[]) RETURNS bool
LANGUAGE plpgsql AS $$
BEGIN
    IF schema IS NULL THEN
        schema := CASE WHEN type IN ('schema', 'trigger', 'rule', 'policy') THEN names[1] END;
    END IF;
    RETURN (schema IN ('pg_temp', 'lockstep', 'lockstep_source') OR starts_with(schema, 'pg_temp_')
        OR type = 'trigger' AND starts_with(names[3], '_lockstep_')) IS NOT TRUE;
END $$;

-- What the statement has made or changed, of what is replicated; or NULL.
CREATE FUNCTION lockstep_source.objects() RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    c record;
    a record;
    objects jsonb[];
BEGIN
    FOR c IN SELECT * FROM pg_event_trigger_ddl_commands() LOOP
        CONTINUE WHEN c.in_extension;
        SELECT * INTO a FROM pg_identify_object_as_address(c.classid, c.objid, c.objsubid);
        IF lockstep_source.is_replicated(a.type, c.schema_name, a.object_names) THEN
            objects := array_append(objects, jsonb_build_object(
                'type', a.type, 'identity', c.object_identity,
                'names', a.object_names::text, 'arguments', a.object_args::text));
        END IF;
    END LOOP;
    RETURN to_jsonb(objects);
END $$;

-- The tables that the statement may have changed. `dropped` is what log_drop() has gathered.
CREATE FUNCTION lockstep_source.touched(tag text, dropped text) RETURNS oid[]
LANGUAGE plpgsql AS $$
DECLARE
    named oid[] := coalesce(dropped, '{}');
    c record;
    rel oid;
BEGIN
    FOR c IN SELECT * FROM pg_event_trigger_ddl_commands() LOOP
        IF c.object_type = 'index' THEN
            SELECT indrelid INTO rel FROM pg_index WHERE indexrelid = c.objid;
            named := array_append(named, rel);
        ELSIF c.classid = 'pg_class'::regclass::oid AND c.object_type <> 'sequence' THEN
            named := array_append(named, c.objid);
        ELSIF tag = 'ALTER SCHEMA' THEN
            named := named || ARRAY(SELECT oid FROM pg_class
                WHERE relkind IN ('r', 'p') AND relnamespace = c.objid);
        END IF;
    END LOOP;
    IF tag IN ('CREATE EXTENSION', 'ALTER EXTENSION') THEN
        named := named || ARRAY(SELECT objid FROM pg_depend
            WHERE classid = 'pg_class'::regclass AND deptype = 'e');
    END IF;
    IF cardinality(array_remove(named, named[1])) = 0 THEN
        RETURN named[1:1];
    END IF;
    RETURN ARRAY(SELECT DISTINCT unnest(named));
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
    ELSIF tag IN ('GRANT', 'REVOKE') THEN
        RETURN jsonb_build_object('temporary', ARRAY(
            SELECT relname FROM pg_class
            WHERE pg_my_temp_schema() <> 0 AND relnamespace = pg_my_temp_schema()));
    ELSIF tables @> '[{"before": {"is_partition": true}, "after": {"is_partition": false}}]' THEN
        RETURN jsonb_build_object('checks', lockstep_source.checks_after_detach(tables));
    END IF;
    RETURN '{}';
END $$;

