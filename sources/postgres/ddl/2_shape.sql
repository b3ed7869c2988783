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
BEGIN
    RETURN (SELECT coalesce(jsonb_agg(jsonb_build_object(
        'number', attnum, 'name', attname, 'type_id', atttypid || ' ' || atttypmod,
        'declared', format_type(atttypid, atttypmod),
        'type', CASE WHEN atttypid < 10000 THEN format_type(atttypid, atttypmod)
                     ELSE lockstep_source.base_type(atttypid, atttypmod) END,
        'not_null', attnotnull, 'generated', attgenerated <> '',
        'default', CASE WHEN attidentity <> '' THEN 'IDENTITY' ELSE expression END,
        'sequence', CASE WHEN attidentity <> '' OR starts_with(expression, 'nextval(')
                         THEN pg_get_serial_sequence(rel::regclass::text, attname) END)
        ORDER BY attnum), '[]')
    FROM (SELECT attnum, attname, atttypid, atttypmod, attnotnull, attgenerated, attidentity,
              CASE WHEN atthasdef AND attgenerated = '' THEN (SELECT pg_get_expr(adbin, 0)
                  FROM pg_attrdef WHERE adrelid = rel AND adnum = attnum) END AS expression
          FROM pg_attribute WHERE attrelid = rel AND attnum > 0 AND NOT attisdropped OFFSET 0) a);
END $$;

-- Those on plain columns and of every row, which another kind of database can have too.
CREATE FUNCTION lockstep_source.indexes_of(rel oid, prefix text) RETURNS jsonb
LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT coalesce(jsonb_agg(jsonb_build_object(
        'name', prefix || (SELECT relname FROM pg_class WHERE oid = indexrelid),
        'unique', indisunique AND indimmediate, 'primary', indisprimary AND indimmediate,
        'columns', (SELECT jsonb_agg(jsonb_build_object(
            'number', indkey[k], 'descending', indoption[k] & 1 = 1) ORDER BY k)
            FROM generate_series(0, indnkeyatts - 1) k)) ORDER BY indexrelid), '[]')
    FROM pg_index WHERE indrelid = rel AND indisvalid AND NOT indisexclusion
        AND indpred IS NULL AND indexprs IS NULL
        AND (SELECT relam FROM pg_class WHERE oid = indexrelid) IN (403, 405)); -- btree, hash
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
    PERFORM FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = rel AND deptype = 'e';
    IF NOT FOUND THEN
        RETURN true;
    END IF;
    RETURN EXISTS (SELECT FROM pg_extension WHERE rel = ANY (extconfig));
END $$;

-- What older rows hold in the columns that `before` lacks, by name. Partitions keep that for their
-- parent.
CREATE FUNCTION lockstep_source.missing_values(rel oid, before jsonb) RETURNS jsonb
LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT jsonb_object_agg(a.attname, array_to_string(leaf.attmissingval, ''))
        FROM pg_attribute a JOIN pg_attribute leaf ON leaf.attname = a.attname
        WHERE a.attrelid = rel AND leaf.atthasmissing AND leaf.attrelid =
            coalesce((SELECT relid::oid FROM pg_partition_tree(rel) WHERE isleaf LIMIT 1), rel)
        AND NOT before->'columns' @> jsonb_build_array(jsonb_build_object('number', a.attnum)));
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

