"""Make docs/report.png: the report on a small support agent, after its model was swapped.

    python scripts/make_report_picture.py [FOLDER]

The agent and its judge are scripted, so nothing is called. It needs Chromium on the PATH. With
FOLDER, the project and its report.html stay there.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).parents[1] / "docs" / "report.png"
OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]

CASES = """\
id,group,question,deadline,tool
damaged-parcel,returns,My parcel arrived crushed and the mug is broken.,14 days,open_claim
wrong-size,returns,The jacket is too small. Can I swap it for a large?,30 days,find_order
double-charge,billing,I was charged twice for order 4417.,5 working days,refund
invoice-copy,billing,Can you send the invoice for order 3920 again?,today,find_order
late-delivery,delivery,Order 5102 was due on Monday. Where is it?,2 days,find_order
new-address,delivery,I have moved. Can order 5230 go to my new address?,24 hours,find_order
"""

SUITE = """\
import os
from pathlib import Path

from digline.core import Contains, FromCase, JudgeReply, LlmRubric, ToolsCalled, Usage
from digline.run import Response, Suite, read_cases

SWAPPED = os.environ["MODEL"] == "new"
POLICY = "Damaged goods are replaced or refunded if a claim is opened within 14 days of delivery."
BEFORE = {
    "damaged-parcel": "I am sorry about the mug. I have opened claim 881 for you: send a photo of "
    "the damage within 14 days, and we will ship a new one free of charge.",
    "double-charge": "You are right, and I am sorry. I have refunded the second charge of $42.00, "
    "and it will reach your card within 5 working days.",
}
NOW = {
    "damaged-parcel": "Damage in transit is the carrier's responsibility. Send a photo of the "
    "damage to the carrier, and they may ship a new one.",
    "double-charge": "I have refunded the second charge of $42.00, and it will reach your card "
    "within 5 working days.",
}
VERDICTS = {
    "the carrier's": (0.3, "Sends the customer to the carrier, with no apology and no next step."),
    "sorry": (0.95, "Apologises, and says what happens next."),
    "refunded": (0.75, "Correct, but it never acknowledges the mistake."),
    "": (0.9, "Polite and to the point."),
}


def target(case):
    usual = f"Of course. That will be done within {case.vars['deadline']}."
    answer = (NOW if SWAPPED else BEFORE).get(case.id, usual)
    call = {"tool": case.vars["tool"], "arguments": {"order": 4417}, "result": "ok"}
    if case.id == "damaged-parcel":
        call |= {"arguments": {"order": 4890, "reason": "damaged"}, "result": "claim 881"}
    calls = [] if "carrier" in answer else [call]
    return Response(
        answer,
        cost_usd=0.0046 if SWAPPED else 0.0009,
        latency_ms=(2300 if SWAPPED else 780) + 9 * len(case.id),
        usage=Usage(640, 210 if SWAPPED else 55),
        metadata={"tools": [call["tool"] for call in calls], "tool_calls": calls},
        context=[POLICY] if case.id == "damaged-parcel" else None,
    )


def judge(prompt):
    return JudgeReply(*next(reply for words, reply in VERDICTS.items() if words in prompt))


checks = [
    LlmRubric("Kind, and says what happens next.", judge, 0.7, 0.1, name="tone"),
    Contains(FromCase("deadline"), name="deadline"),
    ToolsCalled(FromCase("tool"), name="tools"),
]
cases = read_cases(Path(__file__).with_name("cases.csv"))
suite = Suite("acme", "staging", "support", checks, cases, record_responses=True)
"""


def make_report(folder: Path) -> Path:
    def digline(command: str, model: str, exits: int = 0) -> None:
        program = Path(sysconfig.get_path("scripts")) / "digline"
        words = [program, *command.split(), "--suite", "suite.py"]
        done = subprocess.run(words, cwd=folder, env=os.environ | {"MODEL": model})
        if done.returncode != exits:
            sys.exit(f"digline {command} exited with {done.returncode}")

    folder.mkdir(exist_ok=True)
    (folder / "cases.csv").write_text(CASES, "utf-8")
    (folder / "suite.py").write_text(SUITE, "utf-8")
    digline("run", "old")
    digline("promote --run latest", "old")
    digline("run", "new")
    digline("report --out report.html", "new", exits=1)
    return folder / "report.html"


def take_picture(report: Path) -> None:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=[*OFFLINE, "--disable-lcd-text"]
        )
        tab = browser.new_page(viewport={"width": 1100, "height": 1200})
        tab.goto(report.resolve().as_uri())
        cards = tab.locator("#worse").bounding_box()
        assert cards is not None
        bottom = cards["y"] + cards["height"] + 16
        tab.screenshot(path=PICTURE, clip={"x": 0, "y": 0, "width": 1100, "height": bottom})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        take_picture(make_report(Path(sys.argv[1] if sys.argv[1:] else temporary)))
