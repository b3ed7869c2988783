-- What applications really have. real_changes.sql writes to it.
CREATE TYPE mood AS ENUM ('sad', 'so, so', 'happy');
CREATE DOMAIN positive AS numeric(12, 2) CHECK (VALUE > 0);
CREATE DOMAIN flag AS boolean;
CREATE DOMAIN picture AS bytea;
CREATE TYPE pair AS (n int, label text);

CREATE TABLE types (
    id int PRIMARY KEY, bo boolean, i2 smallint, i8 bigint, f4 real, f8 double precision,
    nu numeric, n2 numeric(10, 2), mo money, tx text, vc varchar(10), ch char(5), c1 "char",
    na name, by bytea, da date, ti time, tz timetz, ts timestamp, tt timestamptz, iv interval,
    uu uuid, js json, jb jsonb, jp jsonpath, xm xml, ip inet, ci cidr, ma macaddr, m8 macaddr8,
    bi bit(4), vb varbit, pt point, li line, ls lseg, bx box, pa path, pg polygon, cc circle,
    tv tsvector, tq tsquery, r4 int4range, rn numrange, rt tstzrange, rd daterange,
    mr int4multirange, ln pg_lsn, oi oid, td tid, x8 xid8, sn pg_snapshot, rc regclass,
    ai int[], at text[], ab bytea[], af float8[], ad timestamptz[], ax box[],
    en mood, ae mood[], dp positive, df flag, db picture, cp pair, ac pair[]
);
CREATE TABLE keyless_types (LIKE types);
ALTER TABLE keyless_types REPLICA IDENTITY FULL;

CREATE TABLE composite (region text, id int, note text, PRIMARY KEY (id, region));
CREATE TABLE by_index (code text NOT NULL UNIQUE, note text);
ALTER TABLE by_index REPLICA IDENTITY USING INDEX by_index_code_key;
CREATE TABLE odd_keys (at timestamptz, f float8, n numeric, b bytea, note text,
                       PRIMARY KEY (at, f, n, b));
CREATE TABLE keyless (a int, b text);
ALTER TABLE keyless REPLICA IDENTITY FULL;

CREATE TABLE toasted (id int PRIMARY KEY, n int, body text);
ALTER TABLE toasted ALTER body SET STORAGE EXTERNAL;
CREATE TABLE toasted_keyless (LIKE toasted INCLUDING STORAGE);
ALTER TABLE toasted_keyless REPLICA IDENTITY FULL;
CREATE TABLE toasted_key (id text PRIMARY KEY, n int);
ALTER TABLE toasted_key ALTER id SET STORAGE EXTERNAL;

CREATE TABLE generated (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, dropped int, n int,
    twice int GENERATED ALWAYS AS (n * 2) STORED, counter serial,
    ticket int GENERATED ALWAYS AS IDENTITY
);
ALTER TABLE generated DROP dropped;

CREATE TABLE events (id int, day int, note text, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
CREATE TABLE events_early PARTITION OF events FOR VALUES FROM (0) TO (10);
CREATE TABLE events_late (note text, day int NOT NULL, id int NOT NULL) PARTITION BY HASH (id);
CREATE TABLE events_late_0 PARTITION OF events_late FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE events_late_1 PARTITION OF events_late FOR VALUES WITH (MODULUS 2, REMAINDER 1);
ALTER TABLE events ATTACH PARTITION events_late DEFAULT;
CREATE TABLE readings (day int, note text) PARTITION BY LIST (day);
CREATE TABLE readings_1 PARTITION OF readings FOR VALUES IN (1);
CREATE TABLE readings_2 PARTITION OF readings FOR VALUES IN (2);
ALTER TABLE readings REPLICA IDENTITY FULL;
ALTER TABLE readings_1 REPLICA IDENTITY FULL;
ALTER TABLE readings_2 REPLICA IDENTITY FULL;

CREATE TABLE animals (id int PRIMARY KEY, name text);
CREATE TABLE birds (wings int, PRIMARY KEY (id)) INHERITS (animals);

CREATE TABLE parents (id int PRIMARY KEY, name text UNIQUE);
CREATE SCHEMA sales;
CREATE TABLE sales.children (
    id int PRIMARY KEY, parent int REFERENCES parents ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE sales.parents (id int PRIMARY KEY, name text);

CREATE SCHEMA "Odd Schema";
CREATE TABLE "Odd Schema"."it's ""Größe"";" ("select" int PRIMARY KEY, "a ""b"", $1" text, "É" text);
