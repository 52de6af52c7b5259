"""The example sites, served on free ports."""

from examples.serve import example_sites

__all__ = ["example_sites"]
