"""OpenAI, or any server with its Chat Completions API, as a target and as judges.

PYTEST_DONT_REWRITE, or pytest warns a program that imports this before it calls `pytest.main`.
"""

from digline._startup import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__, __file__)
