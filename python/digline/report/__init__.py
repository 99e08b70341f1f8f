"""Results in words, for people."""

from digline._exports import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "..words": "LOCALES Locale",
        ".facts": "Headline Staleness headline",
    },
)
