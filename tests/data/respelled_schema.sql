-- Objects that PostgreSQL prints in another way once they are restored, or in another version.
CREATE EXTENSION citext;
CREATE TYPE span AS RANGE (subtype = float8);
CREATE DOMAIN state AS varchar(9) NOT NULL DEFAULT 'new' CHECK (VALUE IN ('new', 'old'));
CREATE TABLE shops(id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, email citext UNIQUE);
CREATE TABLE orders(
    id serial,
    shop int NOT NULL REFERENCES shops,
    kind varchar(9) CHECK (kind IN ('a', 'b')),
    qty int CHECK (qty BETWEEN 1 AND 9 AND qty <> 5 OR qty NOT BETWEEN 20 AND 30 OR qty = 0),
    price numeric DEFAULT -1.5,
    placed timestamptz NOT NULL DEFAULT '2026-01-01 00:00+09',
    seen timestamp DEFAULT (now() AT TIME ZONE 'utc'),
    due timestamptz DEFAULT CURRENT_TIMESTAMP + interval '1 day',
    total numeric GENERATED ALWAYS AS (qty * price) STORED,
    PRIMARY KEY (id, placed)) PARTITION BY RANGE (placed);
CREATE TABLE orders_old PARTITION OF orders FOR VALUES FROM (MINVALUE) TO ('2026-01-01');
CREATE TABLE orders_new PARTITION OF orders DEFAULT;
CREATE INDEX ON orders(lower(kind)) WHERE kind NOT IN ('a', 'b');
CREATE TABLE lines(id int, placed timestamptz, FOREIGN KEY (id, placed) REFERENCES orders);
CREATE TABLE notes(id int CHECK (id > 0));
CREATE TABLE old_notes(why text) INHERITS (notes);
ALTER TABLE notes ADD body text;

CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql SET work_mem = '1MB'
    AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER noted AFTER INSERT ON orders FOR EACH ROW WHEN (new.kind IN ('a', 'b'))
    EXECUTE FUNCTION nothing();
CREATE CONSTRAINT TRIGGER late AFTER INSERT ON orders DEFERRABLE FOR EACH ROW
    EXECUTE FUNCTION nothing();
CREATE PROCEDURE tidy(days int, INOUT done int DEFAULT 0) LANGUAGE sql AS 'SELECT 1';
CREATE AGGREGATE added(int) (sfunc = int4pl, stype = int, initcond = '0');
CREATE OPERATOR === (leftarg = int, rightarg = int, function = int4eq);

CREATE VIEW big AS SELECT id, extract(year FROM placed) AS year, substring(kind FROM 1 FOR 1),
    trim(kind), CURRENT_DATE AS today, CURRENT_USER, 1, CASE WHEN qty > 1 THEN 'x' END
    FROM orders WHERE kind IN ('a', 'b') AND qty BETWEEN 1 AND 2 ORDER BY placed;
CREATE VIEW both_kinds AS SELECT 'a' AS kind, id FROM shops UNION ALL SELECT 'b', id FROM orders;
CREATE VIEW joined AS WITH n AS (SELECT shop, count(*), sum(qty) OVER (ORDER BY shop)
    FROM orders GROUP BY shop, qty) SELECT * FROM shops s JOIN n ON n.shop = s.id
    WHERE EXISTS (SELECT FROM notes WHERE notes.id = s.id);
CREATE RULE ignored AS ON DELETE TO big DO INSTEAD DELETE FROM notes WHERE id = old.id;
CREATE MATERIALIZED VIEW totals AS SELECT shop, sum(total) FROM orders GROUP BY 1;
CREATE UNIQUE INDEX ON totals(shop);

ALTER TABLE shops ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON shops TO app USING (email = CURRENT_USER::text AND id IN (SELECT id FROM notes));
GRANT ALL ON orders, orders_id_seq TO app;
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO app;
ALTER TABLE notes OWNER TO app;
