"""What is refused as a check is declared, and what declaring one imports."""

import subprocess
import sys
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import pytest

import digline.core as core

REFUSALS = {
    'Contains("")': "needle must be a string that is not empty",
    "NotContains(404)": "needle must be a string",
    'Contains("a", "no")': "case_sensitive must be True or False",
    'Contains("a", name="")': "name must be a string",
    'Contains("a", threshold=1.5)': "Contains 'contains': threshold 1.5 is outside",
    'Contains("a", threshold="2/3")': "threshold must be a number",
    'Contains("a", tolerance=-0.1)': "tolerance -0.1 is negative",
    'Contains("a", floor_standard_errors=0)': "floor_standard_errors must be",
    'Contains("a", floor_standard_errors=True)': "floor_standard_errors must be",
    'Contains("a", accepts="text")': "accepts must be a set",
    'Affix("")': "affix must be",
    'Affix("a", "middle")': "at must be 'start' or 'end'",
    'IsJson("scalar")': "top_level must be",
    "Length()": "a minimum, a maximum or both",
    "Length(-1)": "minimum must be a number, 0 or more",
    'Length(maximum="5")': "maximum must be a number",
    "Length(3, 2)": "above the maximum",
    'Length(1, unit="lines")': "unit must be",
    'Regex("(")': "is no regular expression",
    'Regex(b"a")': "is no regular expression",
    "PiiAbsent([])": "at least one pattern",
    'PiiAbsent(["a"])': "a list of PiiPattern",
    "PiiAbsent(ITALIAN_PII * 2)": "more than one pattern is named",
    'PiiPattern("", "a")': "needs a name",
    'PiiPattern("badge", "[")': "PiiPattern 'badge'",
    'PiiPattern("badge", "a", "luhn")': "verify must be a function",
    'ToolsCalled("ab")': "a list of names",
    'ToolsCalled({"a", "b"})': "use a list",
    'ToolCalledWith("", {"a": 1})': "tool must be",
    'ToolCalledWith("t", {})': "arguments must be",
    'ToolCalledWith("t", {"a": 1}, "some")': "match must be",
    "CostBudget(0, 0.1)": "max_usd must be a finite number above 0",
    'LatencyBudget("800", 0.1)': "max_ms must be",
    'LlmRubric("", print, 0.5, 0)': "rubric must be",
    "Faithfulness(print, 80, 0)": "threshold 80 is outside",
    "Repeated(Equals(), 1, 1)": "samples must be 2 or more",
    "Repeated(Equals(), 3, 0.67)": 'use one of "1/3", "2/3", "3/3"',
    'Repeated(Equals(), 3, "most")': "min_agreement must be a number or a fraction",
    'Recall("c", "1/0", 0)': "threshold must be a number or a fraction",
    'Recall("c", 90, 0)': "threshold 90 is outside",
    "Recall(Equals(), 0.9, 0)": "over must be a name",
    "PairedGate(Equals())": "over must be the name of a check",
    'PairedGate("c", alpha=0.5)': "alpha must be above 0 and below 0.5",
    'PairedGate("c", alpha="0.01")': "alpha must be a finite number",
    'PairedGate("c", min_drop=float("nan"))': "min_drop must be a finite number",
    'PairedGate("c", max_case_drop=True)': "max_case_drop must be a finite number",
    'PairedGate("c", max_case_drop=0)': "max_case_drop must be above 0",
}
MISSHAPEN = {
    'LlmRubric("r", "gpt", 0.5, 0)': "judge must be a function",
    "FromAutoevals(None, 0.5, 0)": "scorer must be a function",
    "Repeated(Equals, 2, 1)": "write Equals(...)",
    "Repeated(print, 2, 1)": "lacks name, threshold, tolerance",
}
EVERY_CHECK = """[
    Equals(), Contains("a"), NotContains("a"), Affix("a"), IsJson(), Length(1), Levenshtein(),
    JsonSchema({"type": "object", "required": ["a"], "properties": {"a": {"type": ["null"]}}}),
    Regex("a"), PiiAbsent(), ToolsCalled([]), ToolCalledWith("t", {"a": 1}), CostBudget(1, 0),
    LatencyBudget(1, 0), LlmRubric("r", print, 1, 0), Faithfulness(print, 1, 0),
    FromAutoevals(print, 1, 0), Repeated(Equals(), 3, "2/3"),
]"""


@pytest.mark.parametrize(("source", "problem"), (REFUSALS | MISSHAPEN).items())
def test_a_check_that_cannot_work_is_refused(source, problem):
    with pytest.raises(core.RefusedError if source in REFUSALS else core.AssertionShapeError) as no:
        eval(source, {name: getattr(core, name) for name in core.__all__ if name in source})
    assert problem in str(no.value)


def test_declaring_and_hashing_every_check_imports_no_library():
    script = (
        "import sys\nfrom digline.core import *\n"
        f"config_hash({EVERY_CHECK}, run_assertions=[F1('equals', '2/3', 0)])\n"
        "print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    heavy = {"jsonschema", "referencing", "rapidfuzz", "stdnum", "asyncio", "fractions"}
    assert not heavy & set(done.stdout.decode("ascii").split())


@pytest.mark.parametrize(
    "stub",
    sorted(Path(core.__file__).parents[2].glob("digline*/**/__init__.pyi")),
    ids=lambda stub: stub.parent.name,
)
def test_every_name_of_a_stub_is_exported(stub):
    package = import_module(".".join(stub.parent.relative_to(Path(core.__file__).parents[2]).parts))
    assert package.__all__
    assert all(hasattr(package, name) for name in package.__all__)
    # Importing a module of the same name would replace the export.
    assert not set(package.__all__) & {path.stem for path in stub.parent.iterdir()}


def test_a_wrapper_that_forwards_attributes_keeps_its_own_name_and_threshold():
    @dataclass(frozen=True)
    class Damped(core.AssertionBase):
        KIND = "deterministic"
        inner: object
        name: str = "damped"
        threshold: float = 0.9
        tolerance: float = 0.0

        def __getattr__(self, name):
            return getattr(self.inner, name)

        def __call__(self, inputs):
            return self._graded(0.6 * self.inner(inputs).score.score, "damped")

    verdict = Damped(core.Contains("a", threshold=0.5))(core.EvaluatorInputs("a"))
    assert (verdict.score.name, verdict.threshold, verdict.status) == ("damped", 0.9, "fail")
