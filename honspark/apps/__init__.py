"""The use cases that are built on the crawler and the pipeline."""
