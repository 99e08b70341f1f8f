"""The commands as functions. A front end parses its input, calls one, and shows the result."""

from digline._startup import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__, __file__)
