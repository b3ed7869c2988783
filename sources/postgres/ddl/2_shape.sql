-- Describing a table. Nothing here runs code that its owner has written.

-- A domain goes by the type beneath it.
CREATE FUNCTION lockstep_source.base_type(type oid, modifier int) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    beneath record;
BEGIN
    LOOP
        SELECT typbasetype, typtypmod INTO beneath FROM pg_type WHERE oid = type AND typtype = 'd';
        IF NOT FOUND THEN
            RETURN format_type(type, modifier);
        END IF;
        type := beneath.typbasetype;
        modifier := beneath.typtypmod;
    END LOOP;
END $$;

CREATE FUNCTION lockstep_source.columns_of(rel oid) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    a record;
    expression text;
    columns jsonb[] := '{}';
BEGIN
    FOR a IN SELECT attnum, attname, atttypid, atttypmod, attnotnull, attgenerated, attidentity,
        atthasdef, attisdropped FROM pg_attribute WHERE attrelid = rel ORDER BY attnum
    LOOP
        CONTINUE WHEN a.attnum < 0 OR a.attisdropped;
        expression := NULL;
        IF a.atthasdef AND a.attgenerated = '' THEN
            SELECT pg_get_expr(adbin, '0') INTO expression FROM pg_attrdef
                WHERE adrelid = rel AND adnum = a.attnum;
        END IF;
        columns := array_append(columns, jsonb_build_object(
            'number', a.attnum, 'name', a.attname, 'type_id', concat(a.atttypid, ' ', a.atttypmod),
            'declared', format_type(a.atttypid, a.atttypmod),
            'type', CASE WHEN a.atttypid < '10000' THEN format_type(a.atttypid, a.atttypmod)
                         ELSE lockstep_source.base_type(a.atttypid, a.atttypmod) END,
            'not_null', a.attnotnull, 'generated', a.attgenerated <> '',
            'default', CASE WHEN a.attidentity <> '' THEN 'IDENTITY' ELSE expression END,
            'sequence', CASE WHEN a.attidentity <> '' OR starts_with(expression, 'nextval(')
                             THEN pg_get_serial_sequence(rel::regclass::text, a.attname) END));
    END LOOP;
    RETURN to_jsonb(columns);
END $$;

-- `plain` describes those on plain columns and of every row, which another kind of database can
-- have too.
CREATE FUNCTION lockstep_source.indexes_of(rel oid, prefix text, OUT ids oid[], OUT plain jsonb,
                                           OUT has_primary bool) LANGUAGE plpgsql AS $$
DECLARE
    i record;
    c record;
    columns jsonb;
BEGIN
    ids := '{}';
    plain := '[]';
    FOR i IN SELECT * FROM pg_index WHERE indrelid = rel ORDER BY indexrelid LOOP
        ids := array_append(ids, i.indexrelid);
        SELECT relname, relam INTO c FROM pg_class WHERE oid = i.indexrelid;
        CONTINUE WHEN NOT i.indisvalid OR i.indisexclusion OR i.indpred IS NOT NULL
            OR i.indexprs IS NOT NULL OR c.relam <> '403' AND c.relam <> '405'; -- btree, hash
        has_primary := has_primary OR i.indisprimary AND i.indimmediate;
        columns := '[]';
        FOR k IN 0 .. i.indnkeyatts - 1 LOOP
            columns := jsonb_concat(columns, jsonb_build_object(
                'number', i.indkey[k], 'descending', i.indoption[k]::int & 1 = 1));
        END LOOP;
        plain := jsonb_concat(plain, jsonb_build_object(
            'name', concat(prefix, c.relname), 'unique', i.indisunique AND i.indimmediate,
            'primary', i.indisprimary AND i.indimmediate, 'columns', columns));
    END LOOP;
END $$;

-- As changes spell it.
CREATE FUNCTION lockstep_source.name_of(rel oid) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    names text[] := (pg_identify_object_as_address('pg_class'::regclass, rel, 0)).object_names;
BEGIN
    RETURN concat(nullif(names[1], 'public') || '.', names[2]);
END $$;

-- Whether the rows of a table that is no partition are replicated, if a queue claims it.
CREATE FUNCTION lockstep_source.is_applications(rel oid, namespace oid) RETURNS bool
LANGUAGE plpgsql AS $$
BEGIN
    IF namespace::regnamespace::text IN ('lockstep', 'lockstep_source') THEN
        RETURN false;
    END IF;
    PERFORM FROM pg_depend WHERE classid = 'pg_class'::regclass::oid AND objid = rel
        AND deptype = 'e';
    IF NOT FOUND THEN
        RETURN true;
    END IF;
    RETURN EXISTS (SELECT FROM pg_extension WHERE rel = ANY (extconfig));
END $$;

-- What older rows hold in the columns that `before` lacks, by name. Partitions keep that for their
-- parent.
CREATE FUNCTION lockstep_source.missing_values(rel oid, before jsonb, after jsonb) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    last int := coalesce(before#>>'{columns,-1,number}', '0');
    added jsonb;
    value text;
    result jsonb := '{}';
BEGIN
    IF after->>'has_rows' = 'false' THEN
        rel := (SELECT relid FROM pg_partition_tree(rel) WHERE isleaf LIMIT 1);
    END IF;
    FOR k IN REVERSE jsonb_array_length(after->'columns') - 1 .. 0 LOOP
        added := after->'columns'->k;
        EXIT WHEN (added->>'number')::int <= last;
        SELECT array_to_string(attmissingval, '') INTO value FROM pg_attribute
            WHERE attrelid = rel AND attname = (added->>'name')::name;
        result := jsonb_concat(result, jsonb_build_object(added->>'name', value));
    END LOOP;
    RETURN result;
END $$;

-- Makes the table of a CREATE TABLE AS, whose query may read what the target does not have.
CREATE FUNCTION lockstep_source.creation_of(rel oid) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT format('CREATE %sTABLE %s (%s)%s',
        CASE relpersistence WHEN 'u' THEN 'UNLOGGED ' END, rel::regclass,
        (SELECT string_agg(concat(quote_ident(attname), ' ', format_type(atttypid, atttypmod),
             ' COLLATE ' || nullif(attcollation, typcollation)::regcollation), ', ' ORDER BY attnum)
         FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = rel AND attnum > 0),
        (SELECT ' WITH (' || string_agg(format('%I = %L', option_name, option_value), ', ') || ')'
         FROM pg_options_to_table(reloptions)))
    FROM pg_class WHERE oid = rel);
END $$;

