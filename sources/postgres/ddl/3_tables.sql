-- Keeping each table fit to be published, in the transaction that makes or changes it.

-- The columns by which the log would identify a row: '*' for all, '' if it could not. `identity` is
-- a relreplident, or the OID of an index.
CREATE FUNCTION lockstep_source.key_of(rel oid, identity text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    IF identity = 'f' THEN
        RETURN '*';
    END IF;
    RETURN coalesce((SELECT string_agg(quote_ident(attname), ',' ORDER BY attname)
        FROM pg_attribute WHERE attrelid = rel AND attnum = ANY ((
            SELECT indkey[0:indnkeyatts - 1] FROM pg_index
            WHERE indrelid = rel AND indisvalid AND indimmediate
                AND CASE identity WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident
                    ELSE indexrelid::text = identity END LIMIT 1)::int2[])), '');
END $$;

CREATE FUNCTION lockstep_source.set_identity(rel oid, identity text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('ALTER TABLE ONLY %s REPLICA IDENTITY %s', rel::regclass, coalesce(
        CASE identity WHEN 'f' THEN 'FULL' WHEN 'n' THEN 'NOTHING' END,
        (SELECT 'USING INDEX ' || quote_ident(relname) FROM pg_index
         JOIN pg_class c ON c.oid = indexrelid
         WHERE indrelid = rel AND indexrelid::text = identity), 'DEFAULT'));
END $$;

-- The server refuses UPDATE and DELETE on a published table whose rows it cannot identify, and a
-- partition's changes travel with the key of its root. Takes and returns `own_identity`.
CREATE FUNCTION lockstep_source.settle_identity(c pg_class, own text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    root oid := coalesce(pg_partition_root(c.oid), c.oid);
    key text;
    lacks bool;
BEGIN
    own := CASE WHEN c.relreplident = 'f' THEN own END;
    key := lockstep_source.key_of(c.oid, coalesce(own, c.relreplident::text));
    lacks := key = '';
    IF root <> c.oid THEN
        lacks := c.relkind = 'r' AND key <> '*' AND (lacks OR key <> lockstep_source.key_of(
            root, (SELECT relreplident::text FROM pg_class WHERE oid = root)));
    END IF;
    IF lacks AND own IS NULL AND c.relpersistence = 'p' THEN
        own := CASE c.relreplident WHEN 'n' THEN 'n' ELSE 'd' END;
        IF c.relreplident = 'i' THEN
            own := coalesce((SELECT indexrelid::text FROM pg_index
                             WHERE indrelid = c.oid AND indisreplident), own);
        END IF;
        PERFORM lockstep_source.set_identity(c.oid, 'f');
    ELSIF NOT lacks AND own IS NOT NULL THEN
        PERFORM lockstep_source.set_identity(c.oid, own);
        own := NULL;
    END IF;
    IF (own IS NOT NULL OR key = '*') AND c.relkind = 'r' AND c.relpersistence = 'p' THEN
        PERFORM FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v';
        IF FOUND THEN
            PERFORM lockstep_source.withhold(c.oid);
        END IF;
    END IF;
    RETURN own;
END $$;

-- The publication leaves out TRUNCATE of a partition.
CREATE FUNCTION lockstep_source.settle_trigger(rel oid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    firing "char" := (SELECT tgenabled FROM pg_trigger
                      WHERE tgrelid = rel AND tgname = '_lockstep_truncate');
BEGIN
    IF firing IS NULL THEN
        EXECUTE format('CREATE TRIGGER _lockstep_truncate AFTER TRUNCATE ON %s'
                       ' EXECUTE FUNCTION lockstep_source.log_truncate()', rel::regclass);
    END IF;
    IF firing IS DISTINCT FROM 'A' THEN
        EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER _lockstep_truncate',
                       rel::regclass);
    END IF;
END $$;

-- NULL for what is no lasting table. `root` names the table that its rows travel under, if any.
CREATE FUNCTION lockstep_source.settle_table(rel oid, own text) RETURNS lockstep_source.tables
LANGUAGE plpgsql AS $$
DECLARE
    c pg_class;
    root pg_class;
    result lockstep_source.tables;
    name text;
    indexes record;
BEGIN
    SELECT * INTO c FROM pg_class WHERE oid = rel;
    IF NOT FOUND OR c.relkind <> 'r' AND c.relkind <> 'p' OR c.relpersistence = 't'
        OR rel < '16384' THEN
        RETURN NULL;
    END IF;
    root := c;
    IF c.relispartition THEN
        SELECT * INTO root FROM pg_class WHERE oid = coalesce(pg_partition_root(rel), rel);
        result.parent := (SELECT inhparent FROM pg_inherits WHERE inhrelid = rel);
        IF c.relkind = 'r' THEN
            PERFORM lockstep_source.settle_trigger(rel);
        END IF;
    END IF;
    name := lockstep_source.name_of(rel);
    result.relation := rel;
    indexes := lockstep_source.indexes_of(rel, left(name, -length(c.relname::text)));
    result.indexes := indexes.ids;
    IF indexes.has_primary IS NOT TRUE OR c.relreplident <> 'd' OR c.relispartition THEN
        result.own_identity := lockstep_source.settle_identity(c, own);
    END IF;
    result.shape := jsonb_build_object('name', name, 'sql', rel::regclass::text,
        'is_partition', c.relispartition, 'has_rows', c.relkind = 'r',
        'identity', concat(c.relreplident, result.own_identity),
        'root', CASE WHEN lockstep_source.is_applications(root.oid, root.relnamespace)
                     THEN lockstep_source.name_of(root.oid) END,
        'columns', lockstep_source.columns_of(rel), 'indexes', indexes.plain);
    INSERT INTO lockstep_source.tables VALUES (result.*) ON CONFLICT (relation) DO UPDATE
        SET parent = excluded.parent, indexes = excluded.indexes, shape = excluded.shape,
            own_identity = excluded.own_identity;
    RETURN result;
END $$;

-- Settles a table, and those beneath it that the statement may have reached. Returns the shape of
-- each before and after.
CREATE FUNCTION lockstep_source.settle(rel oid) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    before lockstep_source.tables;
    after lockstep_source.tables;
    missing jsonb;
    changes jsonb;
BEGIN
    SELECT * INTO before FROM lockstep_source.tables WHERE relation::oid = rel;
    after := lockstep_source.settle_table(rel, before.own_identity);
    IF after.shape IS NULL THEN
        IF before.shape IS NULL THEN
            RETURN '[]';
        END IF;
        DELETE FROM lockstep_source.tables WHERE relation::oid = rel;
    ELSIF before.shape->'columns' <> after.shape->'columns' THEN
        missing := lockstep_source.missing_values(rel, before.shape, after.shape);
    END IF;
    changes := jsonb_build_array(
        jsonb_build_object('before', before.shape, 'after', after.shape, 'missing', missing));
    PERFORM FROM pg_class WHERE oid = rel AND (relhassubclass OR relkind = 'p');
    IF NOT FOUND OR before.shape IS NULL OR after.shape IS NULL THEN
        RETURN changes;
    END IF;
    RETURN changes || lockstep_source.settle_each(ARRAY(
        SELECT id FROM (SELECT inhrelid FROM pg_inherits WHERE inhparent = rel UNION ALL
            SELECT relation::oid FROM lockstep_source.tables WHERE parent = rel) AS children(id)
        GROUP BY id HAVING count(*) = 1 OR before.shape <> after.shape
            OR before.indexes <> after.indexes));
END $$;

CREATE FUNCTION lockstep_source.settle_each(rels oid[]) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    IF cardinality(rels) = 0 THEN
        RETURN '[]';
    ELSIF cardinality(rels) = 1 THEN
        RETURN lockstep_source.settle(rels[1]);
    END IF;
    RETURN (SELECT coalesce(jsonb_agg(change), '[]')
        FROM unnest(rels) AS rel, jsonb_array_elements(lockstep_source.settle(rel)) AS change);
END $$;

-- Renaming a schema neither waits for its tables' writers nor makes a decoder forget the old names.
-- The lock does the one. Resetting an option that no table has changes nothing, but does the other.
CREATE FUNCTION lockstep_source.announce_renames(tables jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    renamed text;
BEGIN
    FOR renamed IN SELECT t#>>'{after,sql}' FROM jsonb_array_elements(tables) t
        WHERE t#>'{before,name}' <> t#>'{after,name}'
    LOOP
        EXECUTE format('LOCK ONLY %1$s IN SHARE MODE; ALTER TABLE ONLY %1$s RESET (lockstep)',
                       renamed);
    END LOOP;
END $$;

-- Before version 15, a decoder goes on sending a table under the root that it had, until any
-- publication changes. One of this session's own makes no other session wait.
CREATE FUNCTION lockstep_source.announce_roots(tables jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF tables @> '[{"before": {"is_partition": true}, "after": {"is_partition": false}}]'
        OR tables @> '[{"before": {"is_partition": false}, "after": {"is_partition": true}}]' THEN
        EXECUTE format('CREATE PUBLICATION lockstep_passing_%1$s;'
                       ' DROP PUBLICATION lockstep_passing_%1$s', pg_backend_pid());
    END IF;
END $$;

