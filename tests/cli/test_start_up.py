"""Every command executes the suite, so what the gate imports is its floor."""

import json
from importlib.util import find_spec

from support.documents import baseline, case, document, lay_out

LIST_MODULES = """
import json, sys
{}
open("modules.json", "w").write(json.dumps(list(sys.modules)))
"""
# Beyond what click and these import, the gate may import only digline itself.
ALLOWED = """
import click, dataclasses, encodings.utf_8_sig, gc, hashlib, importlib.machinery, json, locale
import atexit, math, pathlib
"""


def modules(folder, code):
    folder.call("python", "-c", LIST_MODULES.format(code))
    return set(json.loads((folder.path / "modules.json").read_bytes()))


def test_a_green_gate_imports_no_library_and_nothing_that_only_running_needs(folder):
    lay_out(folder, document(case("a", 1.0)), baseline(case("a", 1.0)))
    gate = "from digline.cli import main; assert main(['compare', '--suite', 'suite.py']) == 0"
    added = modules(folder, gate) - modules(folder, ALLOWED)
    ours = {name for name in added if name.startswith(("digline", "_digline"))}
    assert added == ours
    unneeded = "run.engine core.result core.rows store.atomic targets host.loader.toml"
    names = {f"digline.{name}" for name in unneeded.split()}
    assert all(map(find_spec, names))
    assert not ours & names


HOLDS_FILES = """
import tempfile
from digline.core import Contains
from digline.run import Case, Response, Suite

class Files:
    def __init__(self):
        self.log = open("calls.log", "a")
        self.scratch = tempfile.NamedTemporaryFile(dir=".", suffix=".scratch")

def target(case):
    case.metadata["files"].log.write("called")
    return Response("yes")

suite = Suite("acme", "dev", "s", [Contains("yes")], [Case("a", metadata={"files": Files()})])
"""


def test_the_quick_exit_still_closes_the_files_that_cases_hold(folder):
    (folder.path / "suite.py").write_text(HOLDS_FILES)
    folder.call("digline", "run", "--suite", "suite.py")
    assert (folder.path / "calls.log").read_text() == "called"
    assert not list(folder.path.glob("*.scratch"))
