"""Whole pytest sessions on a large suite: time and memory, by size, failures and selection.

    python benches/rows.py [ROWS]

Prints each session's CPU time and peak memory. Exits 1 if a session takes 12 times as long
as one a tenth of its size, or if `-k` or `--lf` is no faster than the full session.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKS = 4
SUITE = """\
import os

from digline.core import Contains
from digline.run import Case, Response, Suite

WORDS = ["parcel", "refund", "invoice", "thanks"]
WORSE_EVERY = int(os.environ.get("WORSE_EVERY", 0))

cases = [Case(f"ticket-{{number:06}}", {{"number": number}}) for number in range({cases})]
suite = Suite("acme", "staging", "support", [Contains(word, name=word) for word in WORDS], cases)


def target(case):
    worse = WORSE_EVERY and case.vars["number"] % WORSE_EVERY == 0
    return Response(output="Sorry." if worse else " ".join(WORDS))
"""


def digline(folder, *words, worse_every=0):
    command = [sys.executable, "-m", "digline.cli", *words, "--suite", "suite.py"]
    env = os.environ | {"WORSE_EVERY": str(worse_every)}
    subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)


def session(title, folder, *flags):
    """Prints a line and gives the CPU time."""
    command = [sys.executable, "-m", "pytest", "-q", "-pdigline", "--digline-suite=suite.py"]
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    child = subprocess.Popen([*command, *flags], cwd=folder, env=env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    assert child.returncode == 1, title
    seconds = usage.ru_utime + usage.ru_stime
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{title:40}{seconds:7.2f} s{megabytes:6.0f} MB", flush=True)
    return seconds


def sessions(rows):
    """The times with 1% of the rows failing, under `--lf`, under `-k`, and with half failing."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "suite.py").write_text(SUITE.format(cases=rows // CHECKS), encoding="utf-8")
        digline(folder, "run")
        digline(folder, "promote", "--run", "latest")
        digline(folder, "run", worse_every=100)
        full = session(f"{rows} rows, 1% failing", folder)
        last_failed = session("  --lf", folder, "--lf")
        keyword = session("  -k", folder, "-k", "ticket-000100")
        digline(folder, "run", worse_every=2)
        return full, last_failed, keyword, session(f"{rows} rows, 50% failing", folder)


def main(rows):
    small, large = sessions(rows // 10), sessions(rows)
    linear = all(big < 12 * little for little, big in zip(small, large, strict=True))
    full, last_failed, keyword, _ = large
    return int(not (linear and max(last_failed, keyword) < full))


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000))
