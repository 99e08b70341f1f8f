"""A judge that never gives the same score twice."""

import os
import random

from digline.core import JudgeReply, LlmRubric
from digline.run import Case, Response, Suite

DROP = float(os.environ.get("DROP", "0"))  # how much worse every answer has become
noise = random.Random(os.environ.get("SEED"))


def target(case: Case) -> Response:
    return Response(f"An answer worth {case.vars['quality'] - DROP}")


def judge(prompt: str) -> JudgeReply:
    worth = float(prompt.rpartition(" ")[2])
    return JudgeReply(min(1.0, worth + noise.gauss(0, 0.05)), "Mostly helpful.")


suite = Suite(
    tenant="acme",
    environment="staging",
    name="helpfulness",
    assertions=[LlmRubric("The answer helps.", judge, threshold=0.5, tolerance=0.0, name="helps")],
    cases=[Case(f"question-{n:03}", {"quality": 0.75 + n % 16 / 100}) for n in range(200)],
)
