-- What each queue has applied, written in the same transaction as the rows.
CREATE TABLE lockstep_progress (
    mcgname TEXT NOT NULL,
    recvq TEXT NOT NULL,
    epoch INTEGER NOT NULL,
    watermark INTEGER NOT NULL DEFAULT 0,
    highest_lsn INTEGER NOT NULL DEFAULT 0,
    diverged TEXT,
    divergences INTEGER NOT NULL DEFAULT 0, -- Rises with each; only the first reason is kept.
    PRIMARY KEY (mcgname, recvq)
) WITHOUT ROWID;

-- LSNs committed out of order, above the watermark.
CREATE TABLE lockstep_ranges (
    mcgname TEXT NOT NULL,
    recvq TEXT NOT NULL,
    after_lsn INTEGER NOT NULL,
    through_lsn INTEGER NOT NULL,
    PRIMARY KEY (mcgname, recvq, after_lsn)
) WITHOUT ROWID;

-- The LSN at which a table was copied from the source.
CREATE TABLE lockstep_copies (
    mcgname TEXT NOT NULL,
    table_name TEXT NOT NULL,
    copied_lsn INTEGER NOT NULL,
    PRIMARY KEY (mcgname, table_name)
) WITHOUT ROWID;
