-- The verdict on each item for each row of each audit. A question has its latest answer, by any reviewer.
WITH answers AS (
    SELECT *, row_number() OVER (PARTITION BY audit_run_id, page_url, criterion ORDER BY answered_at DESC) AS age
    FROM current_audit_answers
), cells AS (
    SELECT r.run_id, r.input_row, r.address, r.site, r.page_url, r.reason, i.checklist, i.checklist_version, i.criterion,
        CASE WHEN i.is_page_item THEN r.page_url ELSE '' END AS judged_url
    FROM audit_rows r JOIN checklist_items i ON i.run_id = r.run_id
)
SELECT
    c.input_row, c.address, c.site, c.page_url, c.checklist, c.checklist_version, c.criterion,
    coalesce(a.verdict, s.verdict, 'unknown') AS verdict,
    a.rating, a.reviewer, s.score,
    CASE WHEN a.verdict IS NULL THEN coalesce(c.reason, s.reason) END AS reason,
    s.evidence_url, s.evidence_text, c.run_id
FROM cells c
LEFT JOIN audit_scores s
  ON s.run_id = c.run_id AND s.site = c.site AND coalesce(s.url, '') = c.judged_url AND s.criterion = c.criterion
LEFT JOIN (SELECT * FROM answers WHERE age = 1) a
  ON a.audit_run_id = c.run_id AND a.page_url = c.page_url AND a.criterion = c.criterion
