"""Ready-made targets, prices, and the base classes of a provider's target and judges."""

from digline._startup import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__, __file__)
