"""Types and helpers that every other package uses: verdicts, schemas, URLs, text normalization and logging."""
