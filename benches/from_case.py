"""Loading and gating a spreadsheet of cases, with `FromCase` and with fixed arguments.

    python benches/from_case.py [CASES]

Prints the least CPU time of `digline compare` over several rounds, and exits 1 if `FromCase` takes
more than 1.3 times as long.
"""

import csv
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROUNDS = 7
LIMIT = 1.3
SUITE = """\
from pathlib import Path

from digline import core
from digline.run import Response, Suite, read_cases


def target(case):
    return Response(f"Your refund for {{case.vars['keyword']}} is on its way.")


checks = [core.Contains({needle}), core.Length(maximum={maximum})]
suite = Suite("acme", "test", "support", checks, read_cases(Path(__file__).with_name("cases.csv")))
"""
ARGUMENTS = {
    "fixed": {"needle": '"refund"', "maximum": "80"},
    "FromCase": {"needle": 'core.FromCase("keyword")', "maximum": 'core.FromCase("longest")'},
}


def digline(folder, *words):
    """Runs the command, and gives its CPU time."""
    before = os.times()
    command = [sys.executable, "-m", "digline", *words, "--suite", "suite.py"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def make(folder, arguments, count):
    folder.mkdir()
    (folder / "suite.py").write_text(SUITE.format(**arguments), "utf-8")
    with (folder / "cases.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "question", "keyword", "longest"])
        writer.writerows(
            [f"case-{n:06}", f"Where is the refund for order {n}?", f"order {n}", 60 + n % 40]
            for n in range(count)
        )
    digline(folder, "run")
    digline(folder, "promote", "--run", "latest")
    digline(folder, "run", "--changed")
    return folder


def main(count):
    with tempfile.TemporaryDirectory() as root:
        folders = [make(Path(root, name), each, count) for name, each in ARGUMENTS.items()]
        rounds = [[digline(folder, "compare") for folder in folders] for _ in range(ROUNDS)]
    fixed, from_case = map(min, zip(*rounds, strict=True))
    print(
        f"{count} cases: fixed arguments {fixed * 1000:.0f} ms, "
        f"FromCase {from_case * 1000:.0f} ms, ratio {from_case / fixed:.2f}"
    )
    return int(from_case / fixed > LIMIT)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000))
