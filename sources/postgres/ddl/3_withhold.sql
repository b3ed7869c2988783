-- PostgreSQL 18 refuses UPDATE and DELETE on a table with a virtual generated column and no key,
-- for as long as a publication has those, and one of all tables cannot leave a table out. So the
-- groups go without any, from the statement that makes such a table. Its record stops capture, and
-- a comment on the publication tells this from tampering.

-- Differs once this transaction has updated or deleted more rows. NULL without track_counts.
CREATE FUNCTION lockstep_source.writes_so_far() RETURNS text LANGUAGE sql AS $$
    SELECT md5(coalesce(string_agg((oid, relfilenode, written)::text, ',' ORDER BY oid), ''))
    FROM (SELECT oid, relfilenode,
            pg_stat_get_xact_tuples_updated(oid) + pg_stat_get_xact_tuples_deleted(oid) AS written
        FROM pg_class WHERE oid >= 16384 AND relkind = 'r' AND relpersistence = 'p'
            AND relnamespace <> 'lockstep_source'::regnamespace) AS counts
    WHERE written > 0 HAVING current_setting('track_counts')::bool
$$;

-- One such table, or NULL. By now, a table without a key has REPLICA IDENTITY FULL.
CREATE FUNCTION lockstep_source.unpublishable() RETURNS oid LANGUAGE sql AS $$
    SELECT min(oid) FROM pg_class WHERE relreplident = 'f' AND relkind = 'r'
        AND relpersistence = 'p'
        AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = pg_class.oid AND attgenerated = 'v')
$$;

-- False if no group publishes all tables. The lock is that of every change to a publication.
CREATE FUNCTION lockstep_source.set_published(actions text, note text) RETURNS bool
LANGUAGE plpgsql AS $$
DECLARE
    pub text;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('lockstep publications'));
    FOR pub IN SELECT pubname FROM pg_publication
        WHERE puballtables AND pubname::text IN (SELECT publication FROM lockstep_source.groups)
    LOOP
        EXECUTE format('ALTER PUBLICATION %1$I SET (publish = %2$L);'
                       ' COMMENT ON PUBLICATION %1$I IS %3$L', pub, actions, note);
    END LOOP;
    RETURN FOUND;
END $$;

CREATE FUNCTION lockstep_source.withhold(rel oid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF rel IS NULL THEN
        RETURN;
    END IF;
    IF lockstep_source.set_published('insert, truncate', 'Lockstep withholds updates and deletes.')
    THEN
        PERFORM lockstep_source.write('withheld', jsonb_build_object('table',
            lockstep_source.name_of(rel), 'writes', lockstep_source.writes_so_far()), NULL);
        PERFORM set_config('lockstep.withholds', 'on', true);
        RAISE WARNING 'table % has a virtual generated column and no key', rel::regclass
            USING DETAIL = 'Lockstep cannot replicate it, and stops before this transaction.',
                  HINT = 'Give it a primary key before you update, delete or commit.';
    END IF;
END $$;

-- A migration that replaces a key, or adds it after the table, need not stop the groups.
CREATE FUNCTION lockstep_source.publish_again() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF lockstep_source.unpublishable() IS NULL THEN
        PERFORM lockstep_source.set_published('insert, update, delete, truncate', NULL);
        PERFORM lockstep_source.write('published',
            jsonb_build_object('writes', lockstep_source.writes_so_far()), NULL);
        PERFORM set_config('lockstep.withholds', '', true);
    END IF;
END $$;

