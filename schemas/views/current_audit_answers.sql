-- Each reviewer's latest answer to each question on an audited page, unless it was withdrawn.
WITH ranked AS (
    SELECT *, row_number() OVER (
        PARTITION BY audit_run_id, page_url, criterion, lower(reviewer) ORDER BY answered_at DESC
    ) AS age
    FROM audit_answers
)
SELECT audit_run_id, page_url, checklist, checklist_version, criterion, verdict, rating, reviewer, answered_at
FROM ranked
WHERE age = 1 AND verdict IS NOT NULL
