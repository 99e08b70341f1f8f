"""Time the commands as whole processes, on projects of several shapes.

    python benches/commands.py                         every command, on the usual sizes
    python benches/commands.py --shapes all --commands compare
    python benches/commands.py --against OTHER/bin     beside another installation of digline

Each figure is the median of up to 15 runs. Peak memory needs `os.wait4`, so not Windows.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from statistics import median

from digline._native import DEBUG_BUILD

# The flags of projects.py.
SHAPES = {
    "12": "--cases 3 --worse 0.3",
    "10k": "--cases 2500",
    "100k": "--cases 25000",
    "1m": "--cases 250000",
    "sampled": "--cases 25000 --samples 5",
    "gated": "--cases 25000 --gated 1",
    "wide": "--cases 500 --checks 200",
    "long-reasons": "--cases 25000 --reason 1000",
    "long-answers": "--cases 2500 --answer 60000",
    "all-worse": "--cases 25000 --worse 1",
    "shuffled": "--cases 25000 --shuffled 1",
    "5000-runs": "--cases 25 --runs 5000 --worse 0.1",
    "register-100k": "--cases 3 --register 100000",
    "register-5m": "--cases 3 --register 5000000",
}
SUITE = "--suite suite.py"
# What any gate must do: start Python, execute the suite, and parse the two documents.
FLOOR = """
from digline.host import load_suite
from digline import _native
from pathlib import Path
load_suite('suite.py')
store = Path('.digline/acme')
_native.read_runs([store / 'baselines/support.json', max(store.glob('runs/support/*.json'))])
"""
API = """
from digline.host import gate, open_project
from pathlib import Path
sum(row.delta for row in gate(open_project('suite.py', Path())).comparison.regressed)
"""
COMMANDS = {
    "floor": f"python -c {shlex.quote(FLOOR)}",
    "compare": f"digline compare {SUITE} --run latest",
    "compare-json": f"digline compare {SUITE} --run latest --json full",
    "markdown": f"digline compare {SUITE} --run latest --markdown",
    "api": f"python -c {shlex.quote(API)}",
    "pytest": "pytest -q -p no:cacheprovider --digline-suite suite.py",
    "explain": f"digline explain {SUITE} --run latest",
    "diff": f"digline diff {SUITE} BASELINE latest",
    "report": f"digline report {SUITE} --run latest --locale en",
    "list": f"digline list {SUITE}",
    "log": f"digline log {SUITE}",
    "log-json": f"digline log {SUITE} --json",
    "log-since": f"digline log {SUITE} --since 2026-01-01",
    "register": f"digline register {SUITE} --run latest --disposition unsure",
    "promote": f"digline promote {SUITE} --run latest --replacing BASELINE",
    "run": f"digline run {SUITE}",  # last, since it changes `latest`
}
MOST_RUNS, ENOUGH_SECONDS = 15, 3


def timed(tools: Path, command: str, project: Path) -> tuple[float, float] | None:
    """Seconds and peak megabytes, or None if the command gave no verdict."""
    program, *words = shlex.split(command)
    baseline = project / ".digline/acme/baselines/support.json"
    kept = shutil.copy(baseline, project / "baseline.json")
    os.sync()  # or an earlier write is charged to this command's fsync
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen([tools / program, *words], cwd=project, **quiet)
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    child.returncode = os.waitstatus_to_exitcode(status)
    os.replace(kept, baseline)
    unit = 1 << (20 if sys.platform == "darwin" else 10)
    return (seconds, usage.ru_maxrss / unit) if child.returncode in (0, 1) else None


def measured(sides: list[Path], command: str, project: Path) -> str:
    """The sides take turns, so that a busy moment of the machine falls on each."""
    runs: list[list[tuple[float, float] | None]] = [[] for _ in sides]
    for _ in range(MOST_RUNS):
        for tools, done in zip(sides, runs, strict=True):
            if all(done) and sum(seconds for seconds, _ in done) < ENOUGH_SECONDS:
                done.append(timed(tools, command, project))
    return "   ".join(map(figures, runs))


def figures(runs: list[tuple[float, float] | None]) -> str:
    if not all(runs):
        return f"{'refused':>18}"
    seconds, megabytes = map(median, zip(*runs, strict=True))
    return f"{seconds:8.3f} s {megabytes:5.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "--shapes", nargs="+", choices=[*SHAPES, "all"], default=["12", "10k", "100k"]
    )
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=COMMANDS)
    parser.add_argument("--against", type=Path, metavar="BIN")
    args = parser.parse_args()
    if DEBUG_BUILD:
        parser.error("the extension is a debug build: run `make build`")
    sides = [Path(sysconfig.get_path("scripts")), *([args.against] if args.against else [])]
    for shape in SHAPES if "all" in args.shapes else args.shapes:
        with tempfile.TemporaryDirectory() as folder:
            # In a process of its own, since a child's peak memory starts at its parent's.
            make = [sys.executable, Path(__file__).with_name("projects.py"), folder]
            key = subprocess.check_output([*make, *SHAPES[shape].split()], text=True).strip()
            for name in args.commands:
                command = COMMANDS[name].replace("BASELINE", key)
                print(f"{shape:13} {name:13} {measured(sides, command, Path(folder))}", flush=True)


if __name__ == "__main__":
    main()
