-- Which rewritten tables have their rows sent. Small ones always do. A large one does unless the
-- target is sure to compute the same values: a doubt costs time, and never a difference.

-- The server does not show a trigger the expression of a USING, so this takes the text after each
-- such word: to the next semicolon, or to the end if a quote or a comment may hide that one.
CREATE FUNCTION lockstep_source.using_text(statements text) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg(m[1], ' '), '') FROM regexp_matches(
        lower(statements COLLATE "C"), 'using([^;''"$/-]*(?:[''"$/-].*)?)', 'g') m
$$;

CREATE FUNCTION lockstep_source.mentions(code text, name text) RETURNS bool LANGUAGE sql AS $$
    SELECT CASE WHEN strpos(code, replace(lower(name COLLATE "C"), '"', '""')) = 0 THEN false
        ELSE name !~ '^[A-Za-z0-9_]{1,62}$'
            OR code ~ ('(?<![a-z_])' || lower(name) || '(?![a-z0-9_])')
    END
$$;

-- Whether `code`, over values of `types`, can only be immutable. Each built-in cast or operator
-- that is not has a type whose input function is not either, such as that of timestamptz.
CREATE FUNCTION lockstep_source.is_immutable(code text, types oid[]) RETURNS bool LANGUAGE sql
SET enable_seqscan = on AS $$
    SELECT code !~ '\m(current_|localtime|(session_|system_)?user\M|today|tomorrow|yesterday)'
        AND code !~ '\m(tableoid|ctid|[cx]min|[cx]max)\M|\m(u&|xml)|\\|@@'
        AND NOT EXISTS (SELECT FROM pg_type t JOIN pg_proc p ON p.oid = typinput
            WHERE provolatile <> 'i' AND (t.oid = ANY (types)
                OR typtype <> 'c' AND lockstep_source.mentions(code, typname)))
        AND NOT EXISTS (SELECT FROM pg_proc p
            WHERE (provolatile <> 'i' OR pronargdefaults > 0 AND p.oid >= 16384) AND CASE
            WHEN p.oid IN (SELECT castfunc FROM pg_cast) THEN p.oid >= 16384
            ELSE lockstep_source.mentions(code, proname) END)
        AND NOT EXISTS (SELECT FROM pg_operator o JOIN pg_proc p ON p.oid = oprcode
            WHERE o.oid >= 16384 AND provolatile <> 'i' AND strpos(code, oprname) > 0)
$$;

-- A new column has whatever its default gave. A generated one is immutable by the server's rule.
CREATE FUNCTION lockstep_source.is_repeatable(caller text, tables jsonb) RETURNS bool
LANGUAGE plpgsql AS $$
DECLARE
    code text := lockstep_source.using_text(coalesce(nullif(caller, ''), current_query()));
BEGIN
    RETURN (caller = '' OR starts_with(caller, 'SQL statement "')) AND (
        SELECT bool_and(was IS NOT NULL OR (c->'generated')::bool) AND lockstep_source.is_immutable(
            code, array_agg(split_part(type_id, ' ', 1)::oid) FILTER (WHERE
                was->'type_id' <> c->'type_id' OR c IS NULL
                OR lockstep_source.mentions(code, c->>'name')))
        FROM jsonb_array_elements(tables) t, LATERAL (SELECT was, c
            FROM jsonb_array_elements(t#>'{before,columns}') was
            FULL JOIN jsonb_array_elements(t#>'{after,columns}') c ON was->'number' = c->'number'
            ) AS pairs, unnest(ARRAY[was->>'type_id', c->>'type_id']) AS type_id
        WHERE type_id IS NOT NULL) IS TRUE;
END $$;

-- Takes what note_rewrite() has gathered. Reason 1 is SET LOGGED: the target never had those rows.
CREATE FUNCTION lockstep_source.take_rewrites(tag text, caller text, tables jsonb) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    result jsonb;
BEGIN
    WITH taken AS (DELETE FROM lockstep_source.rewritten
        WHERE xid = txid_current() AND depth = lockstep_source.depth(caller) RETURNING *)
    SELECT jsonb_agg(jsonb_build_object(
        'oid', c.oid, 'table', shape->>'root', 'reason', reason, 'has_rows', bytes > 0,
        'is_sent', total <= most OR reason & 1 = 1 OR tag <> 'ALTER TABLE'
            OR NOT (SELECT lockstep_source.is_repeatable(caller, tables)))) INTO result
    FROM (SELECT c.oid, t.shape, reason, bytes, sum(bytes) OVER () AS total
        FROM (SELECT relation AS id, bit_or(reason) AS reason FROM taken GROUP BY 1) AS e
        JOIN pg_class c ON c.oid = id JOIN lockstep_source.tables t ON t.relation = c.oid,
        LATERAL (SELECT CASE WHEN relpersistence = 'p' AND pg_relation_size(c.oid) > 0
                             THEN pg_table_size(c.oid) ELSE 0 END) AS sizes(bytes)
        WHERE t.shape->>'root' IS NOT NULL) AS c,
        (SELECT max(rows_bytes) FROM lockstep_source.groups) AS limits(most);
    RETURN result;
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

