-- How many sites meet each criterion, by language. `met_share` is taken over the sites that were read in full and are
-- `met` or `not_met`, since a sample can only ever show a `met`. It is null without such sites, or if more of them are
-- `unknown`. The share among all the sites lies between `min_met_share` and `max_met_share`.
-- If the warehouse has a `registry`, only its sites in force count.
WITH counted AS (
    SELECT
        v.criterion, v.language,
        count(*) AS sites,
        count(CASE WHEN verdict = 'met' THEN 1 END) AS met,
        count(CASE WHEN verdict = 'not_met' THEN 1 END) AS not_met,
        count(CASE WHEN verdict = 'not_applicable' THEN 1 END) AS not_applicable,
        count(CASE WHEN verdict = 'unknown' THEN 1 END) AS unknown,
        count(CASE WHEN o.is_read AND verdict = 'met' THEN 1 END) AS read_met,
        count(CASE WHEN o.is_read AND verdict IN ('met', 'not_met') THEN 1 END) AS read_decided,
        count(CASE WHEN o.is_read AND verdict = 'unknown' THEN 1 END) AS read_unknown
    FROM current_verdicts v
    JOIN (SELECT site, coverage IN ('complete', 'capped', 'unstated') AS is_read FROM current_observations) AS o
      ON o.site = v.site
    LEFT JOIN registry g ON g.site = v.site
    WHERE g.in_force OR (SELECT count(*) FROM registry) = 0
    GROUP BY v.criterion, v.language
)
SELECT
    criterion, language, sites, met, not_met, not_applicable, unknown,
    CASE WHEN read_decided >= read_unknown THEN read_met / nullif(read_decided, 0) END AS met_share,
    met / nullif(met + not_met + unknown, 0) AS min_met_share,
    (met + unknown) / nullif(met + not_met + unknown, 0) AS max_met_share
FROM counted
