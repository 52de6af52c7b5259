"""Grades Wikipedia articles from their wikitext: Stub, Start, C, B, GA or FA."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from honspark.apps.wiki.api import grade_article, grade_articles, store_grades

__all__ = ["grade_article", "grade_articles", "store_grades"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """`honspark --help` reads `classes`, and should not wait for the rest."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from honspark.apps.wiki import api

        return getattr(api, name)
