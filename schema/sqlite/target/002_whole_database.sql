-- Only a PostgreSQL target needs new tables. This step keeps the two formats at one version.
SELECT 1;
