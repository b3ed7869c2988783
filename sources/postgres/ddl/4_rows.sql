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
-- rights of its owner, by a function that is called once. format() calls no cast.
CREATE FUNCTION lockstep_source.write_rows(rel oid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    root oid := coalesce(pg_partition_root(rel), rel);
    detail jsonb := jsonb_build_object('table', lockstep_source.name_of(root),
                                       'columns', lockstep_source.columns_of(root));
    reader text := format('lockstep_source.read_rows_%s()', pg_current_xact_id());
    owner regrole;
    is_forced bool;
    batches text[];
    batch text;
BEGIN
    SELECT relowner, relforcerowsecurity INTO owner, is_forced FROM pg_class WHERE oid = rel;
    EXECUTE format('CREATE FUNCTION %s RETURNS text[] LANGUAGE sql SECURITY DEFINER'
        ' SET row_security = off SET enable_seqscan = on AS %L', reader,
        format('SELECT ARRAY(SELECT string_agg(line, '''') FROM (SELECT format(''%%s'', ROW(%s)),'
               ' row_number() OVER () / 100 FROM ONLY %s) AS lines(line, batch) GROUP BY batch)',
               (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
                WHERE attrelid = root AND attnum > 0 AND NOT attisdropped AND attgenerated = ''),
               rel::regclass));
    EXECUTE format('ALTER FUNCTION %s OWNER TO %s', reader, owner);
    IF is_forced THEN
        EXECUTE format('ALTER TABLE ONLY %s NO FORCE ROW LEVEL SECURITY', rel::regclass);
    END IF;
    EXECUTE 'SELECT ' || reader INTO batches;
    -- The owner's code may have changed it.
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
    EXECUTE 'DROP FUNCTION ' || reader;
    IF is_forced THEN
        EXECUTE format('ALTER TABLE ONLY %s FORCE ROW LEVEL SECURITY', rel::regclass);
    END IF;
    FOREACH batch IN ARRAY batches LOOP
        PERFORM lockstep_source.write('rows', detail, batch);
    END LOOP;
END $$;

-- `noted` is what note_rewrite() has gathered. Anyone can set that, so the table must be locked.
CREATE FUNCTION lockstep_source.rewrites(noted text) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT jsonb_agg(jsonb_build_object(
        'oid', c.oid, 'table', shape->>'root', 'reason', reason,
        'has_rows', bytes > 0, 'is_sent', total <= most))
    FROM (SELECT c.oid, t.shape, reason, bytes, sum(bytes) OVER () AS total
        FROM (SELECT split_part(entry, ':', 1)::oid AS id, bit_or(split_part(entry, ':', 2)::int)
              AS reason FROM unnest(string_to_array(ltrim(noted), ' ')) entry GROUP BY 1) AS e
        JOIN pg_class c ON c.oid = id JOIN lockstep_source.tables t ON t.relation = c.oid,
        LATERAL (SELECT CASE WHEN relpersistence = 'p' AND pg_relation_size(c.oid) > 0
                             THEN pg_table_size(c.oid) ELSE 0 END) AS sizes(bytes)
        WHERE t.shape->>'root' IS NOT NULL AND id IN (SELECT relation FROM pg_locks
            WHERE pid = pg_backend_pid() AND mode = 'AccessExclusiveLock')) AS c,
        (SELECT max(rows_bytes) FROM lockstep_source.groups) AS limits(most));
END $$;

CREATE FUNCTION lockstep_source.write_rewrites(rewrites jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    rewrite jsonb;
BEGIN
    FOR rewrite IN SELECT r FROM jsonb_array_elements(rewrites) r WHERE (r->'is_sent')::bool LOOP
        PERFORM lockstep_source.write_truncation((rewrite->>'oid')::oid);
        IF (rewrite->'has_rows')::bool THEN
            PERFORM lockstep_source.write_rows((rewrite->>'oid')::oid);
        END IF;
    END LOOP;
END $$;

