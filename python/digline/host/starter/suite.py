"""A first suite. It runs offline: put a call to your own application in `target`."""

from pathlib import Path

from digline.core import Equals, Length
from digline.run import Case, Response, Suite, read_cases

suite = Suite(
    tenant="my-team",
    environment="dev",
    name="triage",
    # In the file, `id` and `expected` are fields of a case, and `question` is a variable.
    cases=read_cases(Path(__file__).with_name("cases.csv")),
    # Every answer faces every check.
    assertions=[Equals(), Length(maximum=1, unit="words")],
    # So that a report can show the old answer beside the new. Git ignores the runs.
    record_responses=True,
)

DEPARTMENTS = {"invoice": "billing", "refund": "billing", "parcel": "shipping"}


def target(case: Case) -> Response:
    """Name the department that should answer the question.

    To see the gate close, change a department above, then `digline run` and `digline compare`.
    """
    question = str(case.vars["question"])
    matches = (name for word, name in DEPARTMENTS.items() if word in question.lower())
    return Response(output=next(matches, "support"), input=question)
