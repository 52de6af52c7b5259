"""Aggregate page rows by site, and decide each site's verdicts."""
