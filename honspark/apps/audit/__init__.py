"""Audits a list of pages against checklists: one result for each row of the user's sheet."""
