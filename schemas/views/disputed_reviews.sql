-- The decisions in force that wait for adjudication, each with the latest second opinion that contradicts it.
SELECT
    d.site, d.criterion, d.verdict, d.reviewer, d.reviewed_at,
    max_by(o.verdict, o.reviewed_at) AS other_verdict,
    max_by(o.reviewer, o.reviewed_at) AS other_reviewer,
    max(o.reviewed_at) AS disputed_at
FROM standing_reviews d
JOIN current_observations c ON c.site = d.site AND c.run_id = d.run_id
JOIN latest_reviews o ON o.site = d.site AND o.criterion = d.criterion AND o.first_decided_at = d.first_decided_at
WHERE o.role = 'second_opinion' AND (o.verdict <> d.verdict OR o.rating <> d.rating)
  AND (d.role <> 'adjudication' OR o.reviewed_at > d.reviewed_at)
GROUP BY d.site, d.criterion, d.verdict, d.reviewer, d.reviewed_at
