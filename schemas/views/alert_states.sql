-- Each alert with its `state`: `open`, `acknowledged` or `resolved`. Rows of `alerts` that only close another are left
-- out. `resolved_through` names what came first: `site` (a round or a check), `review`, `registry` or `person`.
WITH latest_actions AS (
    SELECT * FROM (
        SELECT *, row_number() OVER (
            PARTITION BY site, alert_id, CASE WHEN action = 'reopen' THEN 'resolve' ELSE action END ORDER BY acted_at DESC
        ) AS age
        FROM alert_actions
    ) AS actions
    WHERE age = 1
),
statuses AS (
    SELECT
        site, status, changed_by, changed_at, note,
        lead(changed_at) OVER (PARTITION BY site ORDER BY changed_at) AS replaced_at
    FROM registry_log
    WHERE changed_at = status_since
),
resolutions AS (
    SELECT
        site, closes AS alert_id, 'site' AS resolved_through, raised_at AS resolved_at,
        CAST(NULL AS STRING) AS resolved_by, detail AS resolution
    FROM alerts WHERE closes IS NOT NULL
    UNION ALL
    SELECT site, alert_id, 'person', acted_at, acted_by, text FROM latest_actions WHERE action = 'resolve'
    UNION ALL
    SELECT a.site, a.alert_id, 'review', r.reviewed_at, r.reviewer, 'Reviewed as ' || replace(r.verdict, '_', ' ') || '.'
    FROM alerts a JOIN current_reviews r ON r.site = a.site AND r.criterion = a.criterion
    WHERE (a.kind IN ('rewritten', 'weakened', 'contradicted') AND r.reviewed_at > a.first_seen_at)
        OR (a.kind = 'lost' AND r.verdict = 'met' AND r.reviewed_at > a.raised_at)
    UNION ALL
    SELECT
        a.site, a.alert_id, 'registry', greatest(s.changed_at, a.raised_at), s.changed_by,
        CASE WHEN s.status = 'revoked' THEN 'The certificate was revoked.' ELSE 'The site was removed.' END
    FROM alerts a JOIN statuses s ON s.site = a.site
    WHERE s.status IN ('revoked', 'removed') AND coalesce(s.replaced_at > a.raised_at, true)
),
first_resolutions AS (
    SELECT * FROM (
        SELECT *, row_number() OVER (PARTITION BY site, alert_id ORDER BY resolved_at) AS position FROM resolutions
    ) AS ordered
    WHERE position = 1
),
handling AS (
    SELECT
        site, alert_id, max(assignee) AS assignee, max(deadline) AS deadline,
        max(CASE WHEN action = 'acknowledge' THEN acted_by END) AS acknowledged_by,
        max(CASE WHEN action = 'acknowledge' THEN acted_at END) AS acknowledged_at
    FROM latest_actions
    GROUP BY site, alert_id
)
SELECT
    a.*,
    CASE
        WHEN r.alert_id IS NOT NULL THEN 'resolved' WHEN h.acknowledged_at IS NOT NULL THEN 'acknowledged' ELSE 'open'
    END AS state,
    h.assignee, h.deadline, h.acknowledged_by, h.acknowledged_at,
    r.resolved_through, r.resolved_by, r.resolved_at, r.resolution
FROM alerts a
LEFT JOIN handling h ON h.site = a.site AND h.alert_id = a.alert_id
LEFT JOIN first_resolutions r ON r.site = a.site AND r.alert_id = a.alert_id
WHERE a.kind NOT IN ('regained', 'refreshed', 'recovered', 'withdrawn')
