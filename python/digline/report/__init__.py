"""Results in words, for people."""

from digline._exports import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "..words": "LOCALES Locale",
        ".cases": "CaseEntry CaseHistory case_history suspension_snippet",
        ".html.document": "render_html render_run_html",
        ".facts": "Headline Staleness headline",
    },
)
