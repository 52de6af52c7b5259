-- The alerts that are not resolved, with the columns of `alerts`.
SELECT
    alert_id, site, criterion, kind, detail, before_url, before_text, after_url, after_text, first_seen_at, raised_at,
    closes, run_id
FROM alert_states
WHERE state <> 'resolved'
