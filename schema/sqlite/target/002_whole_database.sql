-- The latest time at the source that the row accounts for, in microseconds since 1970; 0 if unknown.
ALTER TABLE lockstep_progress ADD COLUMN source_time_us INTEGER NOT NULL DEFAULT 0;
