"""A week on a noisy agent, through every interface: the calls, seconds and memory of each step.

    python benches/workflow.py [CASES ...]      by default 20, 2,000 and 20,000

The suite reads a spreadsheet without ids, has `FromCase`, step checks and a noisy judge, and keeps
its answers. Steps depend on those before, so each is timed once. Peak memory needs `os.wait4`.
"""

import csv
import json
import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from mcp_compare import HELLO, SCRIPTS

SUITE = """\
import atexit
import os
import random
from collections import Counter
from pathlib import Path

from digline.core import Contains, FromCase, JudgeReply, LlmRubric, MaxSteps, ToolsCalled, Usage
from digline.run import Response, Suite, read_cases

HERE, calls, noise = Path(__file__).parent, Counter(), random.Random(os.environ["SEED"])
BROKEN = set((HERE / "broken.txt").read_text().split())
atexit.register(lambda: calls and Path(os.environ["CALLS"]).write_text(" ".join(calls.elements())))


def target(case):
    calls["target"] += 1
    row = case.vars
    told = "cannot be found" if row["order"] in BROKEN else f"arrives in {row['days']}"
    text = f"Thank you for asking about order {row['order']}. It {told}. " + "Kind regards. " * 20
    call = {"actor": "tool", "tool": row["tool"], "arguments": {"order": row["order"]}}
    steps = [{"actor": "model"}, call, {"actor": "model"}]
    return Response(text, row["question"], 0.002, usage=Usage(400, 90), metadata={"steps": steps})


def judge(prompt):
    calls["judge"] += 1
    return JudgeReply((0.3 if "cannot" in prompt else 0.8) + noise.gauss(0, 0.04), "Graded.")


checks = [
    Contains(FromCase("days")),
    ToolsCalled(FromCase("tool")),
    MaxSteps(4, "model"),
    LlmRubric("It helps.", judge, 0.5, 0.0),
]
suite = Suite("acme", "ci", "agent", checks, read_cases(HERE / "cases.csv"), record_responses=True)
"""
API = "from digline.host import *; from pathlib import Path; gate(open_project('suite.py', Path()))"
PYTEST = "pytest -q --disable-plugin-autoload -pdigline -pno:cacheprovider --digline-suite suite.py"


class Week:
    def __init__(self, folder: Path, cases: int) -> None:
        self.folder, self.cases, self.steps = folder / "project", cases, 0
        self.log = folder / "calls"
        self.folder.mkdir()
        self.write("suite.py", SUITE)
        self.write("broken.txt", "")
        self.write(".gitignore", "__pycache__\nreport.html\n")
        self.write("pyproject.toml", '[tool.digline]\nsuite = "suite.py"\n')
        self.write_cases(cases)
        self.git("init", "-q")

    def write(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text, "utf-8")

    def write_cases(self, count: int) -> None:
        rng = random.Random(0)
        with (self.folder / "cases.csv").open("w", encoding="utf-8", newline="") as file:
            rows = csv.writer(file)
            rows.writerow(["question", "order", "days", "tool", "group"])
            for n in range(count):
                tool, days = rng.choice(["track", "refund"]), f"{rng.randint(2, 9)} days"
                rows.writerow([f"Where is order A{n}?", f"A{n}", days, tool, f"shop-{n % 10}"])

    def git(self, *words: str) -> None:
        identity = "-c", "user.name=bench", "-c", "user.email=bench@example.com"
        subprocess.run(["git", *identity, *words], cwd=self.folder, check=True)

    def start(self, command: str, **streams: int) -> subprocess.Popen[bytes]:
        program, *words = shlex.split(command)
        self.steps += 1
        env = os.environ | {"SEED": str(self.steps), "CALLS": str(self.log)}
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | streams
        return subprocess.Popen([SCRIPTS / program, *words], cwd=self.folder, env=env, **streams)

    def step(self, command: str, exits: int = 0, name: str = "") -> None:
        self.log.write_text("")
        start, child = time.perf_counter(), self.start(command)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        calls = Counter(self.log.read_text().split())
        paid = f"{calls['target']:7} target {calls['judge']:7} judge" if calls else ""
        surprise = "" if child.returncode == exits else f" EXIT {child.returncode}"
        self.show(name or command, start, f"{usage.ru_maxrss / 1024:5.0f} MB {paid}{surprise}")

    def show(self, name: str, start: float, more: str = "") -> None:
        print(
            f"{self.cases:6} {name[:50]:50} {time.perf_counter() - start:7.2f} s {more}", flush=True
        )

    def keys(self) -> tuple[str, str]:
        """The baseline's and the latest run's."""
        listed = json.loads(
            self.start("digline list --json", stdout=subprocess.PIPE).communicate()[0]
        )
        return listed["baseline_key"], listed["latest_key"]

    def mcp(self, tool: str, **arguments: object) -> None:
        with self.start(
            "digline-mcp --root .", stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as mcp:
            call = {"name": tool, "arguments": {"suite": "suite.py", **arguments}}
            for message in (
                {"id": 0, "method": "initialize", "params": HELLO},
                {"method": "notifications/initialized"},
                {"id": 1, "method": "tools/call", "params": call},
            ):
                start = time.perf_counter()
                os.write(
                    mcp.stdin.fileno(), f"{json.dumps({'jsonrpc': '2.0'} | message)}\n".encode()
                )
                answer = mcp.stdout.readline() if "id" in message else b""
            self.show(f"MCP {tool}", start, " ERROR" * json.loads(answer)["result"]["isError"])

    def pages(self, paths: dict[str, str]) -> None:
        with self.start("digline view --port 0", stdout=subprocess.PIPE) as viewer:
            home, token = viewer.stdout.readline().decode().split()[3].split("/?")
            for name, path in paths.items():
                start = time.perf_counter()
                build_opener(ProxyHandler({})).open(f"{home}{path}&{token}").read()
                self.show(f"viewer, {name}", start)
            viewer.terminate()


def work(week: Week) -> None:
    week.step("digline run --for-baseline")
    week.step("digline promote --run latest --with-answers")
    week.git("add", ".")
    week.git("commit", "-qm", "baseline")
    week.step("digline run --changed", name="digline run --changed, nothing changed")
    week.step("digline run", name="digline run, nothing changed")
    week.step("digline compare")
    week.write_cases(week.cases + 50)
    week.step("digline run --changed", name="digline run --changed, 50 new cases")
    week.write("broken.txt", " ".join(f"A{n}" for n in range(12)))
    week.step("digline run", name="digline run, 12 cases broken")
    baseline, latest = week.keys()
    for flags in ("", " --markdown", " --json full", " --against HEAD"):
        week.step(f"digline compare{flags}", 1)
    week.step("digline explain", 1)
    week.step("digline report --out report.html", 1)
    week.step(f"digline diff {baseline} latest", name="digline diff")
    week.step("digline list")
    week.step(PYTEST, 1, "pytest")
    week.step(f"python -c {shlex.quote(API)}", name="Python, gate()")
    week.mcp("compare")
    week.mcp("diff", run1=baseline, run2=latest)
    cards = f"/compare?run={latest}"
    week.pages({"runs": "/?locale=en", "cards": cards, "diff": f"{cards}&against={baseline}"})
    week.step("digline try --worse", 1)
    week.step("digline rejudge --run latest")
    week.write("broken.txt", " ".join(f"A{n}" for n in range(week.cases)))
    week.step("digline run --fail-fast", name="digline run --fail-fast, all broken")


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or (20, 2000, 20000)):
        with tempfile.TemporaryDirectory() as scratch:
            work(Week(Path(scratch), size))
