"""The log of a suite, in words: a module for each of its sections."""
