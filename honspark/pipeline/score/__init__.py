"""Score each passage of a batch of pages with the linear model, and return one row per page."""
