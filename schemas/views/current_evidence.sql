-- The proof of each `met` that is in force, with the time at which its page was captured. Only a proof from a sample has
-- an `expires_at`: it stops counting once the site has a sample that was captured after that time.
SELECT
    v.site, v.criterion, v.evidence_url AS url, v.evidence_text AS text, p.fetched_at AS captured_at,
    CASE WHEN o.coverage = 'sampled' THEN p.fetched_at + INTERVAL 365 DAYS END AS expires_at,
    v.reviewed, v.run_id
FROM current_verdicts v
JOIN current_observations o ON o.site = v.site
LEFT JOIN page_scores p ON p.site = v.site AND p.run_id = v.run_id AND p.url = v.evidence_url
WHERE v.verdict = 'met'
