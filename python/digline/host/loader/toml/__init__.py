"""Suites written as data, in a TOML file."""
