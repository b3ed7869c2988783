-- Changes to real_schema.sql. Run them inside one transaction.
SET client_encoding = 'UTF8'; SET DateStyle = 'ISO'; SET IntervalStyle = 'postgres';

INSERT INTO types VALUES (
    1, true, -32768, 9223372036854775807, 1.1754944e-38, 0.30000000000000004,
    123456789012345678901234567890.000000000000000000010, 12.50, 1234.56,
    E'tab\t line\n back\\ quote'' "Größe" \\N', 'NULL', 'ab', 'x', 'a name', '\x00ff5c',
    '2026-03-04', '24:00', '10:00+05:45', '0044-03-15 10:00:00.000001 BC',
    '2026-03-04 01:02:03.456789-09', '-1 year +2 days -03:00:00.5',
    'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"b": 1,  "b": 2.50}', '{"a": [1e40, null]}',
    '$.a[*] ? (@ > 1)', 'text <a>é</a>', '::1/64', '10.0.0.0/8', '08:00:2b:01:02:03',
    '08:00:2b:01:02:03:04:05', B'1010', B'', '(0.1,1e-300)', '{1,2,3}', '[(0,0),(1,1)]',
    '(1,1),(0,0)', '[(0,0),(1,2)]', '((0,0),(1,2),(3,0))', '<(1,1),2>', 'a:1 ''b c'':2', 'a & !b',
    '[1,5)', '(,1.50]', '[2026-03-04 00:00+02,infinity)', 'empty', '{[1,2),[5,9)}', '16/B374D848',
    4294967295, '(1,2)', '12', '10:20:10,14', 'sales.children',
    '[0:1][1:2]={{1,NULL},{3,4}}', ARRAY['NULL', NULL, '', 'a,"b"\'], ARRAY['\x00'::bytea],
    '{NaN,-0,Infinity}', '{2026-03-04 00:00+02}', '{(1,1),(0,0);(2,2),(1,1)}',
    'so, so', '{sad,"so, so"}', 0.01, true, '\x0001', (1, 'a "b"'), ARRAY[(NULL, '')::pair]);
INSERT INTO types (id) VALUES (2);
INSERT INTO types (id, f4, f8, nu, da, ts, tt, tx, by, ai) VALUES
    (3, 'NaN', 'NaN', 'NaN', 'infinity', 'infinity', 'infinity', '', '', '{}'),
    (4, '-Infinity', 'Infinity', 'Infinity', '-infinity', '-infinity', '-infinity', ' ', '', '{}'),
    (5, '-0', 5e-324, -0.000, '5874897-12-31', NULL, NULL, NULL, NULL, NULL);
INSERT INTO keyless_types SELECT * FROM types;
INSERT INTO keyless_types SELECT * FROM types;
UPDATE types SET id = id + 10;
UPDATE keyless_types SET id = id + 10;
DELETE FROM keyless_types WHERE ctid IN (SELECT min(ctid) FROM keyless_types GROUP BY id);

INSERT INTO composite VALUES ('n', 1, 'a'), ('s', 1, 'b'), ('n', 2, 'c'), ('', 3, NULL);
UPDATE composite SET id = 9 WHERE id = 1 AND region = 'n';
UPDATE composite SET id = 1 WHERE id = 2;
UPDATE composite SET id = 2, region = 'w' WHERE id = 9;
DELETE FROM composite WHERE region = 's';
INSERT INTO by_index VALUES ('a', '1'), ('b', '2'), ('c', '3');
UPDATE by_index SET code = 'z' WHERE code = 'a';
UPDATE by_index SET note = NULL WHERE code = 'b';
DELETE FROM by_index WHERE code = 'c';
INSERT INTO odd_keys VALUES ('2026-03-04 01:00+03', 0.1::float8 + 0.2, 1.50, '\x00', 'a'),
                            ('infinity', 'NaN', 'NaN', '', 'b'), ('epoch', 1, 1, '', 'c');
UPDATE odd_keys SET note = note || '!';
UPDATE odd_keys SET n = 1.5 WHERE n = 1.5;
DELETE FROM odd_keys WHERE f = 1;
INSERT INTO keyless VALUES (1, 'a'), (1, 'a'), (1, 'a'), (1, NULL), (NULL, NULL), (NULL, NULL);
UPDATE keyless SET a = 2 WHERE ctid = (SELECT min(ctid) FROM keyless WHERE b = 'a');
DELETE FROM keyless WHERE ctid = (SELECT min(ctid) FROM keyless WHERE a IS NULL);
DELETE FROM keyless WHERE a = 1 AND b IS NULL;

INSERT INTO toasted VALUES (1, 0, repeat('long ', 300000)), (2, 0, repeat('é', 5000));
INSERT INTO toasted_keyless SELECT * FROM toasted;
INSERT INTO toasted_key VALUES (repeat('k', 2500), 0);
UPDATE toasted SET n = 1;
UPDATE toasted SET id = 3 WHERE id = 2;
UPDATE toasted_keyless SET n = 1;
UPDATE toasted_key SET n = 1;

INSERT INTO generated (n) VALUES (1), (2), (3);
UPDATE generated SET n = 10 WHERE n = 1;
UPDATE generated SET id = DEFAULT WHERE n = 2;
UPDATE generated SET ticket = DEFAULT WHERE n = 3;

INSERT INTO events VALUES (0, 0, 'gone');
TRUNCATE events;
INSERT INTO events SELECT i, i * 2, 'e' || i FROM generate_series(1, 9) i;
INSERT INTO events_late (id, day, note) VALUES (20, 20, 'direct');
UPDATE events SET day = day + 5 WHERE id IN (1, 4, 8);
UPDATE events_late SET note = 'late';
DELETE FROM events WHERE id IN (2, 7);
INSERT INTO readings VALUES (1, 'a'), (1, 'a'), (1, NULL), (2, 'b'), (2, 'c'), (2, NULL);
UPDATE readings SET day = 2 WHERE day = 1 AND note IS NULL;
UPDATE readings SET note = 'd' WHERE note = 'b';
DELETE FROM readings WHERE tableoid = 'readings_1'::regclass AND ctid = '(0,1)';

INSERT INTO animals VALUES (9, 'gone');
INSERT INTO birds VALUES (1, 'wren', 2), (2, 'kiwi', 0);
TRUNCATE ONLY animals;
INSERT INTO animals VALUES (1, 'cat'), (2, 'dog');
UPDATE ONLY animals SET name = 'lynx' WHERE id = 1;
DELETE FROM ONLY animals WHERE id = 2;

INSERT INTO parents VALUES (1, 'gone');
INSERT INTO sales.children VALUES (1, 1);
INSERT INTO sales.parents VALUES (1, 'namesake');
TRUNCATE parents CASCADE;
INSERT INTO parents VALUES (1, 'a'), (2, 'b'), (3, 'c');
INSERT INTO sales.children VALUES (1, 1), (2, 2), (3, 3);
UPDATE parents SET id = 7 WHERE id = 1;
DELETE FROM parents WHERE id = 2;
UPDATE parents SET name = 'x' WHERE id = 7;
UPDATE parents SET name = 'a' WHERE id = 3;
UPDATE parents SET name = 'c' WHERE id = 7;
SAVEPOINT undone;
DELETE FROM parents;
ROLLBACK TO undone;

INSERT INTO "Odd Schema"."it's ""Größe"";" VALUES (1, 'a', 'é'), (2, '''); --', NULL);
UPDATE "Odd Schema"."it's ""Größe"";" SET "select" = 3, "É" = 'ß' WHERE "select" = 2;
DELETE FROM "Odd Schema"."it's ""Größe"";" WHERE "select" = 1;
