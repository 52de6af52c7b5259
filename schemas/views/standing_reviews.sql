-- The reviewers' decisions that apply to each run's verdicts. A `met` with a passage applies while `passage_checks` finds
-- that passage on the site. Any other decision lapses for a later capture if the model then disagrees with the reviewer
-- and has changed its verdict or its quote.
SELECT
    d.site, d.criterion, d.verdict, d.reviewer, d.reviewed_at, d.note,
    coalesce(c.found_url, d.evidence_url) AS evidence_url, d.evidence_text, v.run_id,
    d.share_note, d.role, d.first_decided_at, d.rating
FROM site_scores v
JOIN current_reviews d ON d.site = v.site AND d.criterion = v.criterion
  AND coalesce(d.checklist, 'honcode') = coalesce(v.checklist, 'honcode')
JOIN sites s ON s.site = v.site AND s.run_id = v.run_id
LEFT JOIN passage_checks c
  ON c.site = v.site AND c.run_id = v.run_id AND c.evidence_url = d.evidence_url AND c.evidence_text = d.evidence_text
WHERE coalesce(
    c.is_present,
    NOT (
        s.fetched_at > d.reviewed_at
        AND v.verdict NOT IN ('unknown', d.verdict)
        AND (v.verdict <> d.model_verdict OR (v.verdict = 'met' AND v.evidence_text <> d.model_text))
    ),
    true
)
