-- The rows of `reviews` without each undo and the row that it undoes. `role` and `first_decided_at` are never null.
SELECT
    site, criterion, verdict, reviewer, reviewed_at, evidence_url, evidence_text, note,
    coalesce(share_note, false) AS share_note,
    coalesce(role, 'first') AS role,
    coalesce(first_decided_at, reviewed_at) AS first_decided_at,
    language, model_verdict, model_url, model_text, model_run_id,
    checklist, checklist_version, rating
FROM (
    SELECT *, count(undoes) OVER (PARTITION BY site, criterion, lower(reviewer), coalesce(undoes, reviewed_at)) AS undos
    FROM reviews
) AS counted
WHERE undos = 0
