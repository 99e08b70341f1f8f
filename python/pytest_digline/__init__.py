"""The pytest plugin: each check of a suite's comparison is a row among the tests."""
