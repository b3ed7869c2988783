-- Triggers and rules that would fire in a replica's session, and are kept from it until promotion.
-- One that was ALWAYS ('A') is now ORIGIN, and one that was REPLICA ('R') is now disabled. A row
-- whose trigger has since been given any other mode says nothing.
CREATE TABLE lockstep.lockstep_held_triggers (
    mcgname text NOT NULL,
    relation regclass NOT NULL,
    kind text NOT NULL CHECK (kind IN ('trigger', 'rule')),
    name text NOT NULL,
    mode text NOT NULL CHECK (mode IN ('A', 'R')),
    PRIMARY KEY (relation, kind, name)
);

-- Functions that have been given a search_path until promotion. `setting` is the entry that this
-- added to proconfig. The signature is text because pg_upgrade refuses a regprocedure column.
CREATE TABLE lockstep.lockstep_pinned_functions (
    mcgname text NOT NULL,
    signature text PRIMARY KEY,
    setting text NOT NULL
);

-- How far a load has got with a schema that takes several transactions to create. The rows are
-- deleted by the last of them.
CREATE TABLE lockstep.lockstep_restores (
    mcgname text NOT NULL,
    whole boolean NOT NULL, -- Every object of the source is to be made, not only what tables need.
    made bigint[] NOT NULL, -- Hashes of the objects that one transaction made.
    tables text[] NOT NULL  -- Those that were missing. Empty but for a load's first transaction.
);
