"""`PageRequest`: a request's locale and query, its links, and the rendering of its page."""

from collections.abc import Mapping
from urllib.parse import quote, urlencode

from starlette.responses import HTMLResponse

from digline._i18n import Locale
from digline.errors import UsageError
from digline.report.html.page import environment, page_words, render_cards
from digline.viewer.guards import HEADERS, TOKEN

_LONGEST_RECORDED = 65_536


class PageRequest:
    """Templates know it as `links`."""

    def __init__(self, path: str, query: Mapping[str, str]) -> None:
        self.path = path
        # The token stays out of links, so that a saved page does not hold it.
        self.query = {name: value for name, value in query.items() if name != TOKEN}
        self.locale: Locale = "it" if query.get("locale") == "it" else "en"
        self.words = page_words(self.locale)

    def get(self, name: str) -> str:
        return self.query.get(name, "")

    @property
    def start(self) -> int:
        """How many rows come before this page."""
        text = self.get("start") or "0"
        if not (text.isascii() and text.isdigit() and len(text) < 10):
            raise UsageError(f"start must be a number of rows, not {text!r}")
        return int(text)

    def to(self, path: str, /, **query: object) -> str:
        """The address of a page, in this request's language unless `query` names one."""
        given = {name: value for name, value in ({"locale": self.locale} | query).items() if value}
        if given["locale"] == "en":
            del given["locale"]
        return quote(path) + (f"?{urlencode(given)}" if given else "")

    def changed(self, **query: object) -> str:
        """This page, with some of its query replaced."""
        return self.to(self.path, **self.query | {"locale": self.locale} | query)

    def rows(self, section: str, start: int) -> str:
        return f"{self.changed(section=section, start=max(start, 0))}#{section}"

    def case(self, case_id: str) -> str:
        # A browser would take dots in a path for steps, and a route does not match a newline.
        if case_id.isprintable() and not {".", ".."} & set(case_id.split("/")):
            return self.to(f"/case/{case_id}")
        return self.to("/case/", id=case_id)

    def page(self, template: str, status: int = 200, /, **values: object) -> HTMLResponse:
        templates, values = environment(self.locale, __package__), values | {"links": self}
        if "cases" in values:
            render_cards(templates, values, _LONGEST_RECORDED, None)
        return HTMLResponse(templates.get_template(template).render(values), status, HEADERS)


def compile_templates() -> None:
    """In English, so that the first page is as quick as the next."""
    templates = environment("en", __package__)
    for name in templates.list_templates(["html", "css"]):
        templates.get_template(name)
