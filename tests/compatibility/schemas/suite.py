"""The suites that made these stores. `SCHEMA` chooses what they use, and `STAGE` how they score."""

import os
from dataclasses import replace

from digline.core import Contains, FromCase, LlmRubric, MaxSteps, Usage
from digline.run import Case, Response, ReviewedAnswer, Suite
from digline.targets import ModelPrice, Pricing, ScoreJudge

SCHEMA, STAGE = int(os.environ["SCHEMA"]), os.environ.get("STAGE", "good")
STEPS = [
    {"actor": "model", "finish": "tool_use"},
    {"actor": "tool", "tool": "look_up", "arguments": {"order": 41}, "result": "trovato ✓"},
    {"actor": "model", "finish": "stop"},
]


def target(case):
    word = "" if STAGE == "worse" and case.id != "hours" else case.vars["word"]
    metadata = {"finish": "stop", "steps": STEPS, "tools": ["look_up"]}
    return Response(f"Ecco: {word}", case.id, 0.002, 120.5, metadata=metadata, context=["Art. 3"])


class Judge(ScoreJudge):
    provider, system = "example", "Grade the answer."

    def _complete(self, system, prompt):
        return '{"score": 0.8, "reason": "Cortese"}', Usage(90, 8)


class Signed(Contains):
    """A check that is not digline's own."""


target.config = {"provider": "example", "model": "small-1", "tier": "gold"}
judge = Judge("judge-1", max_tokens=200, pricing=Pricing({"judge-1": ModelPrice(1, 5)}))
words = {"refund": "rimborso", "parcel": "pacco", "hours": "orari"}
cases = [Case(key, {"word": word}, expected=word, group="it") for key, word in words.items()]
checks = [
    Contains(FromCase("word")),
    Signed("Ecco", name="signed"),
    LlmRubric("Be kind.", judge, 0.5, 0.05),
]
private = Suite("acme", "test", "private", checks[:1], cases)
if SCHEMA >= 23:
    checks.append(MaxSteps(2, "model"))
    cases = [*cases, Case("ok", reviewed_answer=ReviewedAnswer("Ecco", "llm_rubric", True, "Ciao"))]
if STAGE == "before":
    cases = [*cases, Case("retired", {"word": "fax"})]
suite = replace(
    private,
    name="support",
    assertions=checks,
    cases=cases,
    samples=2,
    min_agreement="2/2",
    artifacts=["prompt.txt"],
    record_responses=True,
)
