"""The Italian catalog is complete, and the compiled one is up to date."""

from pathlib import Path
from string import Formatter

from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po

import digline
from digline._i18n import words_in

PACKAGE = Path(digline.__file__).parent
METHODS = [("**.py", "python"), ("**/templates/**", "jinja2.ext:babel_extract")]


def fields(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


def test_every_message_is_translated_with_its_fields():
    keywords = {"say": None, "count": (1, 2)}
    used = {found[2] for found in extract_from_dir(PACKAGE, METHODS, keywords=keywords)}
    with (PACKAGE / "locales/it/LC_MESSAGES/digline.po").open("rb") as file:
        catalog = {message.id: message.string for message in read_po(file) if message.id}
    assert set(catalog) == used
    compiled = words_in("it").catalog
    for english, italian in catalog.items():
        if isinstance(english, str):
            assert italian == compiled.gettext(english) and fields(italian) == fields(english)
        else:
            assert italian == tuple(compiled.ngettext(*english, n) for n in (1, 2))
            assert all(fields(form) | {"n"} == fields(english[1]) | {"n"} for form in italian)
