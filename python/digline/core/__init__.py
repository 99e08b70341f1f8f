"""Checks, their verdicts, runs, and the comparison of two runs."""

from digline._startup import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__, __file__)
