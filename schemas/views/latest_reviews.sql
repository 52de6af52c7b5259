-- Each reviewer's latest decision and latest adjudication on each site and criterion, unless it was withdrawn.
SELECT
    site, criterion, verdict, reviewer, reviewed_at, evidence_url, evidence_text, note, share_note, role,
    first_decided_at, language, model_verdict, model_url, model_text, model_run_id,
    checklist, checklist_version, rating
FROM (
    SELECT
        *,
        row_number() OVER (
            PARTITION BY site, criterion, lower(reviewer), role = 'adjudication' ORDER BY reviewed_at DESC
        ) AS age
    FROM valid_reviews
) AS ranked
WHERE age = 1 AND verdict IS NOT NULL
