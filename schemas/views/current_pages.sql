-- The pages of each site's current observation.
SELECT p.*
FROM page_scores p JOIN current_observations o ON o.site = p.site AND o.run_id = p.run_id
