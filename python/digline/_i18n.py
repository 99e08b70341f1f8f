"""Translation: the locales, and messages in each. Refusals and notes are always in English."""

import gettext
from functools import cache
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from digline.errors import UsageError

Locale: TypeAlias = Literal["en", "it"]
"""A language in which results can be worded."""
LOCALES: tuple[Locale, ...] = get_args(Locale)
"""Every `Locale`."""


class Words:
    """Messages in one language. Each is written in English, with `str.format` fields."""

    def __init__(self, catalog: gettext.NullTranslations, decimals: int = 6) -> None:
        self.catalog, self.decimals = catalog, decimals

    def with_decimals(self, decimals: int) -> "Words":
        return Words(self.catalog, decimals)

    def figure(self, score: float | None) -> str:
        return figure(score, self.decimals)

    def say(self, message: str, /, **values: object) -> str:
        return self.catalog.gettext(message).format_map(values)

    def count(self, one: str, several: str, n: int, /, **values: object) -> str:
        """The message that fits the number `n`, which is also its field `{n}`."""
        return self.catalog.ngettext(one, several, n).format(n=n, **values)


@cache
def words_in(locale: str) -> Words:
    if locale not in LOCALES:
        raise UsageError(f"there is no locale {locale!r}: choose {' or '.join(LOCALES)}")
    if locale == "en":
        return Words(gettext.NullTranslations())
    return Words(gettext.translation("digline", Path(__file__).with_name("locales"), [locale]))


def figure(score: float | None, decimals: int = 6) -> str:
    """A score with a point, in every language."""
    return "—" if score is None else f"{score:.{decimals}f}"
