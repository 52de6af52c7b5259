-- Each site of the registry, as its latest row in `registry_log` has it. `in_force` is true if its status is `certified`.
SELECT
    site, url, status, status = 'certified' AS in_force, certificate, owner, contact, expires_on, other_columns,
    status_since, changed_by, changed_at
FROM (SELECT *, row_number() OVER (PARTITION BY site ORDER BY changed_at DESC) AS age FROM registry_log) AS changes
WHERE age = 1 AND status <> 'removed'
