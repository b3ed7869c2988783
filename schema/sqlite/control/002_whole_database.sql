-- What the source's catalog said when it was last read: see message/facts.h.
CREATE TABLE source_facts (
    mcgname TEXT NOT NULL REFERENCES mcgparms ON DELETE CASCADE,
    kind    TEXT NOT NULL,
    parent  TEXT NOT NULL,  -- What the object is part of, such as its table; empty if nothing.
    name    TEXT NOT NULL,
    value   TEXT NOT NULL,
    PRIMARY KEY (mcgname, kind, parent, name)
);
