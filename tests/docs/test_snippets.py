"""Each page's examples, run in order in an empty folder.

A block with `title="name"` is written to that file. Any other `python` block is executed. In a
`console` block each `$` line goes to the shell: it must exit 0, or as its `# exits N` says, and
print the lines below it, in which `...` stands for anything. A page that wraps a client has a mock
of OpenAI on loopback.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from recorder.mock_agent import answer, stop_tracing
from support.folder import SCRIPTS
from targets.mock_apis import KEY, Server

ROOT = Path(__file__).parents[2]
FENCE = re.compile(r"^(`{3,})(\w+)([^\n]*)\n(.*?)^\1$", re.MULTILINE | re.DOTALL)
ALL_PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/*.md")])
GIT = {"GIT_CONFIG_GLOBAL": os.devnull, "EMAIL": "test@example.com"}
GIT |= {"GIT_AUTHOR_NAME": "test", "GIT_COMMITTER_NAME": "test"}


def runnable(page):
    for _, language, info, body in FENCE.findall(page.read_text("utf-8")):
        if title := re.search(r'title="([^"]+)"', info):
            yield "file", title[1], body
        elif language in ("python", "console") and "notest" not in info:
            yield language, None, body


def run_console(folder, session):
    path = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"
    for step in re.split(r"^\$ ", session.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, *lines = step.splitlines()
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=folder.path,
            env=os.environ | GIT | {"PATH": path, "PYTHONUTF8": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=120,
        )
        exits = re.search(r"# exits (\d+)", command)
        assert done.returncode == (int(exits[1]) if exits else 0), f"{command}\n{done.stdout}"
        for line in lines:
            pattern = ".*".join(map(re.escape, line.strip().split("...")))
            assert re.search(pattern, done.stdout), f"{command}\nlacks: {line}\n{done.stdout}"


@pytest.fixture
def _mock_model(monkeypatch):
    """For every page, so that no example can reach a hosted API."""
    with Server() as server:
        server.answers(answer)
        stop_tracing(monkeypatch)
        for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL"):
            monkeypatch.setenv(name, server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield


@pytest.mark.usefixtures("_mock_model")
@pytest.mark.skipif(sys.platform == "win32", reason="the examples are for a POSIX shell")
@pytest.mark.parametrize("page", [p for p in ALL_PAGES if any(runnable(p))], ids=lambda p: p.stem)
def test_the_examples_of_a_page(folder, page):
    for kind, title, body in runnable(page):
        if kind == "file":
            folder.write(title, body.encode())
        elif kind == "python":
            folder.call("python", "-c", body)
        else:
            run_console(folder, body)


def test_every_relative_link_leads_somewhere():
    for page in ALL_PAGES:
        prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text("utf-8")))
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
