-- Rows that come and go without the server logging them.

-- A partition's constraint is left out where its text does not say all: for a key that is an
-- expression, or whose collation calls different texts equal.
CREATE FUNCTION lockstep_source.write_truncation(rel oid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    root oid := coalesce(pg_partition_root(rel), rel);
    condition text;
BEGIN
    PERFORM FROM pg_partition_ancestors(rel) JOIN pg_partitioned_table k ON partrelid = relid
        WHERE partexprs IS NOT NULL OR EXISTS (SELECT FROM pg_collation o
            WHERE o.oid = ANY (k.partcollation) AND NOT collisdeterministic);
    IF NOT FOUND THEN
        condition := coalesce(pg_get_partition_constraintdef(rel), 'true');
    END IF;
    PERFORM lockstep_source.write('truncate', jsonb_build_object(
        'table', lockstep_source.name_of(root), 'condition', condition,
        'partition', nullif(rel, root)::regclass::text), NULL);
END $$;

CREATE FUNCTION lockstep_source.log_truncate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM lockstep_source.tables
        WHERE relation = TG_RELID AND (parent IS NULL OR shape->>'root' IS NULL);
    IF NOT FOUND AND pg_partition_root(TG_RELID) <> TG_RELID THEN
        PERFORM lockstep_source.write_truncation(TG_RELID);
    END IF;
    RETURN NULL;
EXCEPTION WHEN OTHERS THEN
    PERFORM lockstep_source.write_failure('TRUNCATE', SQLERRM);
    RETURN NULL;
END $$;

-- Even planning a query can run functions in a table's indexes. So the rows are read with the
-- rights of its owner, by a function that is called once. format() calls no cast. The first FETCH
-- runs it to its end, into a file if the rows are many; they are then logged 256 kB at a time.
CREATE FUNCTION lockstep_source.write_rows(rel oid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    root oid := coalesce(pg_partition_root(rel), rel);
    detail jsonb := jsonb_build_object('table', lockstep_source.name_of(root),
                                       'columns', lockstep_source.columns_of(root));
    reader text := format('lockstep_source.read_rows_%s()', pg_current_xact_id());
    owner regrole;
    is_forced bool;
    lines refcursor;
    line text;
    batch text[];
    bytes int := 0;
BEGIN
    SELECT relowner, relforcerowsecurity INTO owner, is_forced FROM pg_class WHERE oid = rel;
    EXECUTE format('CREATE FUNCTION %s RETURNS SETOF text LANGUAGE sql SECURITY DEFINER'
        ' SET row_security = off SET enable_seqscan = on AS %L', reader,
        format('SELECT format(''%%s'', ROW(%s)) FROM ONLY %s',
               (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
                WHERE attrelid = root AND attnum > 0 AND NOT attisdropped AND attgenerated = ''),
               rel::regclass));
    EXECUTE format('ALTER FUNCTION %s OWNER TO %s', reader, owner);
    IF is_forced THEN
        EXECUTE format('ALTER TABLE ONLY %s NO FORCE ROW LEVEL SECURITY', rel::regclass);
    END IF;
    OPEN lines NO SCROLL FOR EXECUTE 'SELECT * FROM ' || reader;
    FETCH lines INTO line;
    -- The owner's code may have changed it.
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
    WHILE line IS NOT NULL LOOP
        batch := array_append(batch, line);
        bytes := bytes + octet_length(line);
        FETCH lines INTO line;
        IF line IS NULL OR bytes >= 256 * 1024 THEN
            PERFORM lockstep_source.write('rows', detail, array_to_string(batch, ''));
            batch := NULL;
            bytes := 0;
        END IF;
    END LOOP;
    CLOSE lines;
    EXECUTE 'DROP FUNCTION ' || reader;
    IF is_forced THEN
        EXECUTE format('ALTER TABLE ONLY %s FORCE ROW LEVEL SECURITY', rel::regclass);
    END IF;
END $$;

