-- Each watched site's latest row in `watch_log`.
SELECT site, checked_at, condition, suspected, unverified, recheck, bytes, baselines, memory, run_id
FROM (SELECT *, row_number() OVER (PARTITION BY site ORDER BY checked_at DESC, run_id DESC) AS age FROM watch_log) AS rounds
WHERE age = 1
