-- What a group calls, by the name of its publication. Each is safe to repeat.

-- Their names make them fire in this order, and before most others.
CREATE FUNCTION lockstep_source.add_group(pub text, most_bytes int8) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    wanted record;
BEGIN
    IF pub !~ '^lockstep_[a-z0-9_]+$' THEN
        RAISE '% is not the name of a publication of Lockstep', pub;
    END IF;
    INSERT INTO lockstep_source.groups VALUES (pub, most_bytes)
        ON CONFLICT (publication) DO UPDATE SET rows_bytes = most_bytes;
    FOR wanted IN SELECT * FROM (VALUES
        ('_lockstep_1_start', 'log_start', $w$ddl_command_start WHEN TAG IN
            ('CREATE TABLE AS', 'SELECT INTO', 'CREATE EXTENSION', 'ALTER EXTENSION')$w$),
        ('_lockstep_2_rewrite', 'note_rewrite', 'table_rewrite'),
        ('_lockstep_3_session', 'note_session', 'sql_drop'),
        ('_lockstep_4_drop', 'log_drop', 'sql_drop'),
        ('_lockstep_5_session', 'note_session', 'ddl_command_end'),
        ('_lockstep_6_statement', 'log_statement', 'ddl_command_end')) AS w(name, action, event)
        WHERE name NOT IN (SELECT evtname FROM pg_event_trigger WHERE evtenabled = 'A')
    LOOP
        EXECUTE format('DROP EVENT TRIGGER IF EXISTS %1$I;'
            ' CREATE EVENT TRIGGER %1$I ON %2$s EXECUTE FUNCTION lockstep_source.%3$I();'
            ' ALTER EVENT TRIGGER %1$I ENABLE ALWAYS', wanted.name, wanted.event, wanted.action);
    END LOOP;
END $$;

CREATE FUNCTION lockstep_source.rows_bytes(pub text) RETURNS int8 LANGUAGE sql AS $$
    SELECT rows_bytes FROM lockstep_source.groups WHERE publication = pub
$$;

-- Settles the next hundred tables above an OID, since the server has room for only so many locks.
-- Returns the last of them, or NULL.
CREATE FUNCTION lockstep_source.adopt_tables(above int8) RETURNS int8 LANGUAGE plpgsql AS $$
DECLARE
    rel oid;
    own text;
BEGIN
    FOR rel IN SELECT oid FROM pg_class WHERE oid > greatest(above, 16383)::oid
        AND relkind IN ('r', 'p') AND relpersistence <> 't' ORDER BY oid LIMIT 100
    LOOP
        -- Locked before the catalog is read, so that no later shape is overwritten.
        INSERT INTO lockstep_source.tables VALUES (rel, NULL, '{}', '{}') ON CONFLICT (relation)
            DO UPDATE SET relation = rel RETURNING own_identity INTO own;
        IF (lockstep_source.settle_table(rel, own)).shape IS NULL THEN
            DELETE FROM lockstep_source.tables WHERE relation = rel;
        END IF;
    END LOOP;
    RETURN rel;
END $$;

-- Groups that publish a list of tables note replica identities in their publication's comment.
CREATE VIEW lockstep_source.notes AS
    SELECT pubname, note FROM pg_publication p, obj_description(p.oid, 'pg_publication') AS note
    WHERE starts_with(note, 'Made by Lockstep. Replica identities to put back:');

CREATE FUNCTION lockstep_source.retired_name(pub text) RETURNS text LANGUAGE sql AS $$
    SELECT 'lockstep_retired_' || right(pub, 21)
$$;

-- A decoder looks the name up as of each transaction, so the slot goes on without a gap. It may go
-- on using the earlier publication for the transactions in progress, which therefore stays for now.
CREATE FUNCTION lockstep_source.publish_all(pub text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF lockstep_source.rows_bytes(pub) IS NULL
        OR EXISTS (SELECT FROM pg_publication WHERE pubname = pub AND puballtables) THEN
        RETURN;
    END IF;
    UPDATE lockstep_source.tables SET own_identity = m[2]
        FROM lockstep_source.notes, regexp_matches(note, ' (\d{1,10})=([dn]|\d{1,10})', 'g') m
        WHERE relation::oid::text = m[1] AND own_identity IS NULL;
    IF EXISTS (SELECT FROM pg_publication WHERE pubname = pub) THEN
        EXECUTE format('DROP PUBLICATION IF EXISTS %2$I; ALTER PUBLICATION %1$I RENAME TO %2$I',
                       pub, lockstep_source.retired_name(pub));
    END IF;
    -- Version 18 refuses to change a row whose identity has a column that is not published.
    EXECUTE format('CREATE PUBLICATION %I FOR ALL TABLES WITH (publish_via_partition_root%s)', pub,
        CASE WHEN current_setting('server_version_num')::int >= 180000
             THEN ', publish_generated_columns = stored' END);
    PERFORM lockstep_source.withhold(lockstep_source.unpublishable());
END $$;

-- Once those transactions have ended. Altering the publication makes a decoder forget every table.
CREATE FUNCTION lockstep_source.finish_publishing(pub text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF lockstep_source.rows_bytes(pub) IS NOT NULL THEN
        EXECUTE format('DROP PUBLICATION IF EXISTS %I; ALTER PUBLICATION %I SET'
            ' (publish = ''insert, update, delete, truncate'', publish_via_partition_root%s)',
            lockstep_source.retired_name(pub), pub,
            -- It may have come through pg_upgrade.
            CASE WHEN current_setting('server_version_num')::int >= 180000
                 THEN ', publish_generated_columns = stored' END);
        EXECUTE format('COMMENT ON PUBLICATION %I IS NULL', pub);
        PERFORM lockstep_source.withhold(lockstep_source.unpublishable());
    END IF;
END $$;

CREATE FUNCTION lockstep_source.unpublish(pub text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF lockstep_source.rows_bytes(pub) IS NOT NULL
        AND EXISTS (SELECT FROM pg_publication WHERE pubname = pub AND puballtables) THEN
        EXECUTE format('DROP PUBLICATION IF EXISTS %I, %I', pub, lockstep_source.retired_name(pub));
    END IF;
END $$;

-- A table that is still published keeps its identity, and a group that has it takes the note over.
CREATE FUNCTION lockstep_source.release_identity(rel oid, own text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    other record;
BEGIN
    FOR other IN SELECT pubname, note
        FROM pg_publication LEFT JOIN lockstep_source.notes USING (pubname)
        WHERE (pubupdate OR pubdelete) AND EXISTS (SELECT FROM pg_get_publication_tables(pubname) t
            WHERE t.relid = rel OR t.relid IN (SELECT pg_partition_ancestors(rel)::oid))
    LOOP
        IF other.note IS NOT NULL THEN
            EXECUTE format('COMMENT ON PUBLICATION %I IS %L', other.pubname,
                           format('%s %s=%s', other.note, rel, own));
        END IF;
    END LOOP;
    IF NOT FOUND THEN
        PERFORM lockstep_source.set_identity(rel, own);
    END IF;
END $$;

-- The last group removes everything, a hundred tables at a time. Call it until it returns true.
CREATE FUNCTION lockstep_source.remove_group(pub text) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
    item record;
BEGIN
    PERFORM lockstep_source.unpublish(pub);
    IF lockstep_source.rows_bytes(pub) IS NULL
        OR EXISTS (SELECT FROM lockstep_source.groups WHERE publication <> pub) THEN
        DELETE FROM lockstep_source.groups WHERE publication = pub;
        RETURN true;
    END IF;
    FOR item IN SELECT evtname FROM pg_event_trigger WHERE starts_with(evtname, '_lockstep_') LOOP
        EXECUTE format('DROP EVENT TRIGGER %I', item.evtname);
    END LOOP;
    IF FOUND THEN
        RETURN false;
    END IF;
    FOR item IN DELETE FROM lockstep_source.tables
        WHERE relation IN (SELECT relation FROM lockstep_source.tables LIMIT 100) RETURNING *
    LOOP
        PERFORM lockstep_source.release_identity(oid, item.own_identity) FROM pg_class
            WHERE oid = item.relation AND relreplident = 'f' AND item.own_identity IS NOT NULL;
        PERFORM FROM pg_trigger WHERE tgrelid = item.relation AND tgname = '_lockstep_truncate';
        IF FOUND THEN
            EXECUTE format('DROP TRIGGER _lockstep_truncate ON %s', item.relation);
        END IF;
    END LOOP;
    IF FOUND THEN
        RETURN false;
    END IF;
    DROP SCHEMA lockstep_source CASCADE;
    RETURN true;
END $$;

