"""Loading suites and targets from Python files, modules and TOML."""
