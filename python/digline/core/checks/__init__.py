"""The built-in checks. Each has its own module, so a suite pays only for those it uses."""
