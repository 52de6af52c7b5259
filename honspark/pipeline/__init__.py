"""The stages from archives to verdicts: read, extract, score and judge. `job` runs them on an executor."""
