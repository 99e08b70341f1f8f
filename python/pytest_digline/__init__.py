"""The pytest plugin: each check of a suite's comparison is a row among the tests.

PYTEST_DONT_REWRITE, or pytest warns a program that imports this before it calls `pytest.main`.
"""

MARKER = "digline"
