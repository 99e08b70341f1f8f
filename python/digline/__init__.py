"""The regression gate for LLM applications."""

from digline._native import VERSION

__all__ = ["__version__"]

__version__: str = VERSION
