-- The verdict in force for each site and criterion. A reviewer's decision takes precedence over the model's verdict,
-- which stays in `model_verdict`.
SELECT
    v.site, v.criterion,
    coalesce(d.verdict, v.verdict) AS verdict,
    v.verdict AS model_verdict,
    d.verdict IS NOT NULL AS reviewed,
    d.reviewer, d.reviewed_at, d.note,
    v.score, v.threshold,
    CASE WHEN coalesce(d.verdict, v.verdict) = v.verdict THEN v.reason END AS reason,
    CASE WHEN coalesce(d.verdict, v.verdict) = 'met' THEN coalesce(d.evidence_url, v.evidence_url) END AS evidence_url,
    CASE WHEN coalesce(d.verdict, v.verdict) = 'met' THEN coalesce(d.evidence_text, v.evidence_text) END AS evidence_text,
    CASE WHEN coalesce(d.verdict, 'met') = 'met' AND coalesce(d.evidence_text = v.evidence_text, true) THEN v.terms END AS terms,
    v.runners_up, o.language, o.fetched_at, v.run_id, coalesce(d.share_note, false) AS share_note,
    coalesce(v.checklist, 'honcode') AS checklist, coalesce(v.checklist_version, '1') AS checklist_version, d.rating,
    CASE WHEN coalesce(d.verdict, v.verdict) = v.verdict THEN v.reason_code END AS reason_code
FROM site_scores v
JOIN current_observations o ON o.site = v.site AND o.run_id = v.run_id
LEFT JOIN standing_reviews d ON d.site = v.site AND d.criterion = v.criterion AND d.run_id = v.run_id
