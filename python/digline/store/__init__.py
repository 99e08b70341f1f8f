"""The `.digline/` folder: baselines and registers, which are committed, and runs, which are not."""

from digline._startup import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__, __file__)
