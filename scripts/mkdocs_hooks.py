"""For the site: the pages at the top of the repository, and the names that a package exports."""

import re
from pathlib import Path

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
}


class FieldsAsParameters(griffe.Extension):
    """Gives a `@frozen` class or a named tuple its signature, as for a dataclass."""

    def on_class_instance(self, *, cls: griffe.Class, **_: object) -> None:
        if {"frozen", "NamedTuple"} & {
            *map(str, cls.bases),
            *(str(d.value) for d in cls.decorators),
        }:
            name = griffe.ExprName("dataclasses.dataclass")
            cls.decorators.append(griffe.Decorator(name, lineno=None, endlineno=None))


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for name, page in PAGES.items():
        text = (ROOT / name).read_text("utf-8").replace("](docs/", "](")
        files.append(File.generated(config, page, content=text))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    markdown = re.sub(r"(?:\.\./)?([A-Z]+\.md)(?=[)#])", lambda link: PAGES[link[1]], markdown)
    # The rest of the repository is not in the site.
    markdown = re.sub(r"\[([^]]+)\]\((?:\.\./)*(?:examples|rust)\b[^)]*\)", r"\1", markdown)
    return re.sub(r"(?m)^::: (digline[\w.]*)$", lambda line: _exports(line[1]), markdown)


def on_page_content(html: str, **_: object) -> str:
    """The paragraphs that `--help` prints as they are written."""
    return re.sub(r"<p>((?:Example|Exit codes):\n[^<]*)</p>", r"<pre><code>\1</code></pre>", html)


def _exports(package: str) -> str:
    """A package exports lazily, so its names are known only from its stub."""
    stub = ROOT / "python" / package.replace(".", "/") / "__init__.pyi"
    if not stub.exists():
        return f"::: {package}"
    homes = {name: home for home, name in re.findall(r"from (\S+) import (\w+)", stub.read_text())}
    return "\n".join(f"::: {homes[name]}.{name}" for name in sorted(homes, key=str.lower))
