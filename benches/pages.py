"""Hold each page of the viewer to the command that tells the same, in CPU time.

    python benches/pages.py

A command pays for its own start-up, as it does for a user. The viewer runs in this process and
reads the store anew for each page. Each figure is the median of five. Exits 1 if a page is slower.
"""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from queue import Queue
from statistics import median
from threading import Thread
from urllib.parse import SplitResult, urlsplit

from digline._native import DEBUG_BUILD
from digline.host import open_project
from digline.viewer.app import serve

# The flags of projects.py.
SHAPES = {"200 runs": "--cases 250 --runs 199", "100,000 checks": "--cases 25000 --runs 2"}


def pairs(keys: list[str], case_id: str) -> dict[str, tuple[str, str]]:
    """By name, a page and its command. A case's history reads every run, as `log` does."""
    newest, other = keys[-1], keys[-2]
    report = f"report --run {newest}"
    return {
        "runs": ("/", "list"),
        "comparison": (f"/compare?run={newest}", report),
        "later page": (f"/compare?run={newest}&section=unchanged&case=1&start=100", report),
        "diff": (f"/compare?run={newest}&against={other}", f"diff {other} {newest}"),
        "case": (f"/case/{case_id}", "log"),
    }


def page_seconds(address: SplitResult, path: str) -> float:
    connection = HTTPConnection(address.netloc)
    start = time.process_time()
    connection.request("GET", f"{path}{'&' if '?' in path else '?'}{address.query}")
    with connection.getresponse() as response:
        response.read()
    seconds = time.process_time() - start
    connection.close()
    assert response.status == 200, path
    return seconds


def command_seconds(root: Path, command: str) -> float:
    digline = Path(sysconfig.get_path("scripts")) / "digline"
    before = os.times()
    done = subprocess.run(
        [digline, *command.split(), "--suite", "suite.py"], cwd=root, capture_output=True
    )
    after = os.times()
    assert done.returncode in (0, 1), done.stderr
    return sum(after[2:4]) - sum(before[2:4])


def typical(measure: Callable[[], float]) -> float:
    return median(measure() for _ in range(5))


def measure_shape(shape: str, root: Path) -> bool:
    make = [sys.executable, Path(__file__).with_name("projects.py"), root]
    subprocess.run([*make, *SHAPES[shape].split()], check=True, capture_output=True)
    project, urls = open_project(str(root / "suite.py"), root), Queue[str]()
    options = {"target": None, "allow_promote": False, "announce": urls.put}
    Thread(target=serve, args=(project, "127.0.0.1", 0), kwargs=options, daemon=True).start()
    address = urlsplit(urls.get())
    keys, _ = project.store.run_keys(project.suite.tenant, project.suite.name)
    case_id = json.loads((root / "cases.json").read_bytes())[0]["id"]
    met = True
    for name, (path, command) in pairs(keys, case_id).items():
        page = typical(partial(page_seconds, address, path))
        rival = typical(partial(command_seconds, root, command))
        met &= page <= rival
        print(f"{shape:15} {name:11} {page:6.3f} s   {command.split()[0]:7} {rival:6.3f} s")
    return met


def main() -> int:
    if DEBUG_BUILD:
        sys.exit("the extension is a debug build: run `make build`")
    with tempfile.TemporaryDirectory() as folder:
        met = [measure_shape(shape, Path(folder, str(n))) for n, shape in enumerate(SHAPES)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
