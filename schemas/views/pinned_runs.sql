-- The runs that surveillance still relies on and the audits, and that `honspark prune` therefore keeps.
SELECT run_id FROM audits
UNION
SELECT run_id FROM watched_sites
UNION
SELECT DISTINCT watch_log.run_id
FROM watch_log
JOIN watched_sites ON watched_sites.site = watch_log.site AND array_contains(watched_sites.baselines, watch_log.run_id)
