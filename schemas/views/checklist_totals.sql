-- Each site's current totals on each checklist, with reviews. `rating_total` adds the answers to questions with a scale.
SELECT
    site, checklist, checklist_version,
    count(CASE WHEN verdict = 'met' THEN 1 END) AS met,
    count(CASE WHEN verdict <> 'not_applicable' THEN 1 END) AS applicable,
    count(CASE WHEN verdict = 'unknown' THEN 1 END) AS unknown,
    CAST(sum(rating) AS BIGINT) AS rating_total,
    run_id
FROM current_verdicts
GROUP BY site, checklist, checklist_version, run_id
