import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest


class Machine:
    """Runs commands through `injector.py`."""

    def __init__(self, process):
        self._process = process

    def together(self, folder, *requests):
        """The result of each command. A request has `words`, and may have a `fault` and `at`."""
        lines = [request | {"folder": str(folder)} for request in requests]
        print(json.dumps(lines), file=self._process.stdin, flush=True)
        return [SimpleNamespace(**done) for done in json.loads(self._process.stdout.readline())]

    def __call__(self, folder, *words, exits=0, **fault):
        """One command, whose exit code is asserted unless `exits` is None."""
        [done] = self.together(folder, {"words": list(words), **fault})
        assert exits in (None, done.code), done.err
        assert "Traceback" not in done.err
        return done


@pytest.fixture(scope="module")
def machine():
    if sys.platform == "win32":
        pytest.skip("needs fork")
    command = [sys.executable, Path(__file__).with_name("injector.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        yield Machine(process)
