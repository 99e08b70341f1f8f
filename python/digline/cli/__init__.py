"""The `digline` command."""

from digline.cli.group import main

__all__ = ["main"]
