-- The decision in force on each site and criterion: the latest adjudication or first decision. A second opinion is in
-- force only if those were withdrawn.
SELECT site, criterion, verdict, reviewer, reviewed_at, evidence_url, evidence_text, note,
    model_verdict, model_text, model_run_id, checklist, checklist_version, rating, share_note, role, first_decided_at
FROM (
    SELECT
        *,
        row_number() OVER (
            PARTITION BY site, criterion
            ORDER BY first_decided_at DESC, role = 'second_opinion', reviewed_at DESC, reviewer
        ) AS precedence
    FROM latest_reviews
) AS ranked
WHERE precedence = 1
