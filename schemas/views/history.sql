-- The model's verdict on each site and criterion, run by run. For a verdict other than `unknown`, `previous_verdict` is the
-- last such verdict before it, and `changed` says whether the two differ.
WITH observed AS (
    SELECT
        v.site, v.criterion, s.fetched_at, v.verdict, v.score, v.reason, v.evidence_url, v.evidence_text,
        s.coverage, r.model_version, r.finished_at, v.run_id,
        coalesce(v.checklist, 'honcode') AS checklist, coalesce(v.checklist_version, '1') AS checklist_version,
        nullif(v.verdict, 'unknown') AS known
    FROM site_scores v
    JOIN sites s ON s.site = v.site AND s.run_id = v.run_id
    JOIN runs r ON r.run_id = v.run_id
),
compared AS (
    SELECT
        *,
        lag(known) OVER (PARTITION BY site, criterion, known IS NULL ORDER BY fetched_at, finished_at) AS previous_verdict
    FROM observed
)
SELECT
    site, criterion, fetched_at, verdict, previous_verdict, coalesce(known <> previous_verdict, false) AS changed,
    score, reason, evidence_url, evidence_text, coverage, model_version, run_id, checklist, checklist_version
FROM compared
