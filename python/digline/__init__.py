"""The regression gate for LLM applications.

PYTEST_DONT_REWRITE, or pytest warns a program that imports this before it calls `pytest.main`.
"""

from digline._native import VERSION

__all__ = ["__version__"]

__version__: str = VERSION
