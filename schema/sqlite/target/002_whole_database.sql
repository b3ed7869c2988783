-- The latest time at the source that the row accounts for, in microseconds since 1970; 0 if unknown.
ALTER TABLE lockstep_progress ADD COLUMN source_time_us INTEGER NOT NULL DEFAULT 0;

-- What a failover needs when only the target is left: see targets/record.h.
CREATE TABLE lockstep_groups (
    mcgname TEXT NOT NULL PRIMARY KEY,
    revision INTEGER NOT NULL, -- Rises with every write of this row or of the group's facts.
    stage TEXT NOT NULL CHECK (stage IN ('following', 'fenced', 'promoting', 'promoted')),
    fenced_us INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;

-- Copied from the control store: see coordinator/rules/recorded_group.c.
CREATE TABLE lockstep_facts (
    mcgname TEXT NOT NULL,
    kind TEXT NOT NULL,
    parent TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (mcgname, kind, parent, name)
) WITHOUT ROWID;

-- For users: where each group stands, in the reader's own snapshot.
CREATE VIEW lockstep_position AS
WITH queues AS (
    SELECT f.mcgname, max(coalesce(watermark, 0), CAST(value AS INTEGER)) AS lsn,
           coalesce(highest_lsn, 0) AS highest_lsn, source_time_us, diverged
    FROM lockstep_facts f LEFT JOIN lockstep_progress p ON p.mcgname = f.mcgname AND recvq = name
    WHERE kind = 'queue'
), positions AS (
    SELECT mcgname, min(lsn) AS lsn, max(highest_lsn) AS highest_lsn, min(diverged) AS diverged,
           CASE WHEN min(lsn) >= max(highest_lsn) THEN nullif(max(source_time_us), 0) END AS time_us
    FROM queues GROUP BY mcgname
), properties AS (
    SELECT mcgname, max(name IN ('load_due', 'lost_copy')) AS lacks_rows,
           max(name = 'failover_lsn') AS failed_over,
           min(CASE name WHEN 'diverged' THEN value END) AS diverged
    FROM lockstep_facts WHERE kind = 'group' GROUP BY mcgname
)
SELECT g.mcgname AS mcgname, lsn,
       datetime(time_us / 1000000, 'unixepoch') || printf('.%06d', time_us % 1000000)
           AS source_time,
       lsn >= highest_lsn AND NOT lacks_rows AND NOT EXISTS (
           SELECT 1 FROM lockstep_copies WHERE mcgname = g.mcgname AND copied_lsn > lsn
       ) AS at_one_point,
       coalesce(properties.diverged, positions.diverged) AS diverged,
       stage = 'promoted' OR properties.failed_over AS failed_over
FROM lockstep_groups g JOIN positions USING (mcgname) JOIN properties USING (mcgname);
