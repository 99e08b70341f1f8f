"""The engine that runs a suite. The gate imports none of it."""
