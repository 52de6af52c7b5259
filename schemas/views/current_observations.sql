-- For each site, the row of `sites` that counts as its current state, before reviews. That is its latest capture with a
-- page that could be judged, and a sample counts only if there is nothing better. The `last_` columns describe the
-- latest attempt; `last_failed` says that it could not be judged, so that an earlier capture counts.
WITH ranked AS (
    SELECT
        s.site, s.run_id,
        row_number() OVER (
            PARTITION BY s.site
            ORDER BY s.trust IS NULL, s.coverage = 'sampled', s.fetched_at DESC NULLS LAST, r.finished_at DESC
        ) AS preference,
        row_number() OVER (PARTITION BY s.site ORDER BY s.fetched_at DESC NULLS LAST, r.finished_at DESC) AS recency
    FROM sites s JOIN runs r ON r.run_id = s.run_id
),
chosen AS (
    SELECT
        site,
        max(CASE WHEN preference = 1 THEN run_id END) AS run_id,
        max(CASE WHEN recency = 1 THEN run_id END) AS last_run_id
    FROM ranked
    GROUP BY site
)
SELECT s.*, l.coverage AS last_coverage, l.coverage_reason AS last_reason, l.fetched_at AS last_tried_at,
    c.last_run_id, l.trust IS NULL AND s.trust IS NOT NULL AS last_failed
FROM chosen c
JOIN sites s ON s.site = c.site AND s.run_id = c.run_id
JOIN sites l ON l.site = c.site AND l.run_id = c.last_run_id
