-- The current state of each site. It is its current observation, with `trust`, `missing` and `unknown` worked out again
-- where reviewers have decided; `reviewed` counts their decisions.
WITH decided AS (
    SELECT
        v.site, v.run_id,
        count(d.verdict) AS reviewed,
        CAST(round(
            100.0 * count(CASE WHEN coalesce(d.verdict, v.verdict) = 'met' THEN 1 END)
            / nullif(count(CASE WHEN coalesce(d.verdict, v.verdict) <> 'not_applicable' THEN 1 END), 0)
        ) AS BIGINT) AS trust,
        -- In DuckDB it is array_distinct that drops the nulls.
        array_sort(array_distinct(array_agg(CASE WHEN coalesce(d.verdict, v.verdict) = 'not_met' THEN v.criterion END))) AS missing,
        array_sort(array_distinct(array_agg(CASE WHEN coalesce(d.verdict, v.verdict) = 'unknown' THEN v.criterion END))) AS unseen
    FROM site_scores v
    LEFT JOIN standing_reviews d ON d.site = v.site AND d.criterion = v.criterion AND d.run_id = v.run_id
    WHERE v.site IN (SELECT site FROM current_reviews) AND coalesce(v.checklist, 'honcode') = 'honcode'
    GROUP BY v.site, v.run_id
    HAVING count(d.verdict) > 0
)
SELECT
    o.site, o.host, o.pages, o.coverage, o.coverage_reason, o.language, o.health,
    -- Without a met or a not_met criterion there is no trust. Release 0.1.0 stored 0 for it.
    CASE WHEN coalesce(d.trust, o.trust) > 0 OR CAST(coalesce(d.missing, o.missing) AS STRING) <> '[]'
        THEN coalesce(d.trust, o.trust) END AS trust,
    coalesce(d.missing, o.missing) AS missing,
    coalesce(d.unseen, o.unknown) AS unknown,
    coalesce(d.reviewed, 0) AS reviewed,
    o.dated_share, o.referenced_share, o.updated_date, o.fetched_at,
    o.last_coverage, o.last_reason, o.last_tried_at, o.run_id, o.last_failed
FROM current_observations o LEFT JOIN decided d ON d.site = o.site AND d.run_id = o.run_id
