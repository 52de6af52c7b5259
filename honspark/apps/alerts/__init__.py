"""The handling of the alerts that `watch` raises: their states, people's actions on them, and their diffs."""
