"""Finds health sites that look conformant and are not in a registry."""

from honspark.apps.screen.index_query import IndexQuery
from honspark.apps.screen.job import ScreeningSummary, screen_archives

__all__ = ["IndexQuery", "ScreeningSummary", "screen_archives"]
