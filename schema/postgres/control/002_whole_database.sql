CREATE TABLE source_facts (
    mcgname text COLLATE "C" NOT NULL REFERENCES mcgparms ON DELETE CASCADE,
    kind text COLLATE "C" NOT NULL,
    parent text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    value text NOT NULL,
    PRIMARY KEY (mcgname, kind, parent, name)
);
