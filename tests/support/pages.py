"""Reading a page without a browser, and a viewer to ask for pages."""

import re
import subprocess
from contextlib import contextmanager
from hashlib import sha256
from html.parser import HTMLParser

import httpx2

from support.folder import SCRIPTS


class Page(HTMLParser):
    """A page's elements, its text, and the text of each element with an id or of each card."""

    def __init__(self, html):
        super().__init__()
        self.elements, self._open, self._texts, self._rows = [], [], {None: []}, {}
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        if tag not in ("meta", "input"):
            self._open.append(dict(attrs).get("id", len(self.elements)))
        if tag in ("td", "th", "dd", "pre", "h5"):
            self.handle_data(" ")
        if tag == "article":
            section = next(name for name in reversed(self._open) if isinstance(name, str))
            self._rows.setdefault(section, []).append(self._open[-1])

    def handle_endtag(self, tag):
        self._open.pop()

    def handle_data(self, data):
        if self.lasttag in ("style", "script") and data.strip():
            return
        for name in (None, *self._open):
            self._texts.setdefault(name, []).append(data)

    def text(self, element=None):
        return " ".join("".join(self._texts[element]).split())

    def rows(self, section):
        return [self.text(row) for row in self._rows.get(section, [])]

    def attributes(self, element):
        return next(attrs for _, attrs in self.elements if attrs.get("id") == element)


def files(**texts):
    """The `artifacts` of a document."""
    return {
        f"{name}.md": {"sha": sha256(text.encode()).hexdigest(), "text": text}
        for name, text in texts.items()
    }


def answered(output, prompt="Where is my parcel?"):
    """The `responses` of a case."""
    return [{"kind": "text", "input": prompt, "output": output}]


@contextmanager
def viewing(folder, *flags):
    """`digline view` on a free loopback port. Gives a client with its `process` and `printed`."""
    command = [SCRIPTS / "digline", "view", "--suite", "suite.py", "--port", "0", *flags]
    with subprocess.Popen(command, cwd=folder.path, stdout=subprocess.PIPE, text=True) as process:
        try:
            line = process.stdout.readline()
            printed = re.search(r"http://\S+", line)[0]
            with httpx2.Client(base_url=printed.split("?")[0], trust_env=False, timeout=60) as web:
                web.process, web.line, web.printed = process, line, printed
                if "token=" in printed:
                    web.get(printed)
                yield web
        finally:
            process.kill()
