-- One row. An append reads it and never writes it, so that a small append dirties a single page.
CREATE TABLE queue_state (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    mcgname TEXT NOT NULL,
    recvq TEXT NOT NULL,
    writer_epoch INTEGER NOT NULL DEFAULT 0,
    reader_epoch INTEGER NOT NULL DEFAULT 0,
    closed INTEGER NOT NULL DEFAULT 0,
    closings INTEGER NOT NULL DEFAULT 0, -- Times that `closed` was set, to either value.
    -- Where the dropped prefix ends.
    deleted_sequence INTEGER NOT NULL DEFAULT 0,
    deleted_lsn INTEGER NOT NULL,
    deleted_time_us INTEGER NOT NULL DEFAULT 0,
    deleted_offset INTEGER NOT NULL DEFAULT 0,
    deleted_seal INTEGER NOT NULL -- A checksum of those four.
);

-- The frame comes last, so that the other columns are read without its overflow pages.
CREATE TABLE frames (
    sequence INTEGER PRIMARY KEY,
    through_lsn INTEGER NOT NULL,
    through_time_us INTEGER NOT NULL,
    end_offset INTEGER NOT NULL, -- Bytes ever appended, this frame included.
    seal INTEGER NOT NULL, -- A checksum of those four.
    frame BLOB NOT NULL
);
