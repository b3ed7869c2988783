-- Much of what an application's schema can hold, with rows. Role app must exist.
CREATE EXTENSION citext;
CREATE SCHEMA "Sales Dept";
CREATE TYPE mood AS ENUM ('sad', 'it''s; fine');
CREATE DOMAIN price AS numeric(10, 2) CHECK (VALUE >= 0);
CREATE TYPE place AS (street text, number int);
CREATE SEQUENCE tickets START 500;

CREATE TABLE customers(
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    email citext UNIQUE,
    feeling mood DEFAULT 'sad',
    home place,
    shout text GENERATED ALWAYS AS (upper(email::text)) STORED);
CREATE TABLE "Sales Dept"."Order ""Lines"""(
    "Id" serial PRIMARY KEY,
    customer int REFERENCES customers ON DELETE CASCADE,
    "begin" price,
    ticket bigint DEFAULT nextval('tickets'));
CREATE INDEX by_customer ON "Sales Dept"."Order ""Lines"""(customer) WHERE "begin" > 0;
CREATE TABLE readings(day date, id int, PRIMARY KEY (day, id)) PARTITION BY RANGE (day);
CREATE TABLE readings_old PARTITION OF readings FOR VALUES FROM (MINVALUE) TO ('2026-01-01');
CREATE TABLE readings_new PARTITION OF readings DEFAULT;
CREATE TABLE audit(id serial PRIMARY KEY, what text);
CREATE TABLE audit_archive(PRIMARY KEY (id)) INHERITS (audit);

CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $body$
BEGIN
-- TOC entry 1 (class 0 OID 0)
    INSERT INTO public.audit(what) VALUES ($$new; $$ || NEW.email);
    RETURN NEW;
END $body$;
CREATE TRIGGER noted AFTER INSERT ON customers FOR EACH ROW EXECUTE FUNCTION note();
CREATE FUNCTION sign_of(n int) RETURNS text LANGUAGE sql
BEGIN ATOMIC
    SELECT 1;
    SELECT CASE WHEN n < 0 THEN 'minus' ELSE 'plus' END;
END;
CREATE VIEW spending AS
    SELECT email, sum("begin") AS total
    FROM customers c JOIN "Sales Dept"."Order ""Lines""" ON customer = c.id GROUP BY c.id;
CREATE RULE twice AS ON DELETE TO spending DO INSTEAD (NOTIFY one; NOTIFY two);
CREATE MATERIALIZED VIEW moods AS SELECT feeling, count(*) FROM customers GROUP BY 1;
COMMENT ON TABLE customers IS E'two lines;\n\\connect elsewhere';
ALTER TABLE audit OWNER TO app;
GRANT SELECT ON customers TO app;

INSERT INTO customers(email, feeling, home)
    VALUES ('Ann@example.org', 'it''s; fine', ('High "St"', 1)), ('bob@example.org', NULL, NULL);
INSERT INTO "Sales Dept"."Order ""Lines"""(customer, "begin") VALUES (1, 9.50), (1, 0.25), (2, 3);
INSERT INTO readings VALUES ('2025-05-05', 1), ('2026-05-05', 2);
INSERT INTO audit_archive VALUES (100, 'archived');
