"""A suite's capture file of reviewed answers, and the other keys that digline 1.x suites have."""

import json

import pytest

from digline.core import Contains, RefusedError
from digline.errors import UsageError
from digline.host import load_suite
from digline.run import CaptureSource
from support.running import rubric, suite_of

TOML = """
[suite]
tenant = "acme"
environment = "dev"
name = "shop"
cases = ["reviewed.json"]
samples = 2
min_agreement = "2/2"
deterministic_output = true

[capture]
cases_file = "reviewed.json"
repository = "private"
check = "llm_rubric"

[suggest]
model = "other/model"

[[assertions]]
type = "llm_rubric"
rubric = "Be kind."
judge = "openai/gpt-5-mini"
judge_pricing = {input_per_mtok = 1, output_per_mtok = 2}
threshold = 0.5
tolerance = 0.1
"""
PYTHON = """
from pathlib import Path

from digline.core import JudgeReply, LlmRubric
from digline.host import read_cases
from digline.run import CaptureSource, Suite

suite = Suite(
    "acme",
    "dev",
    "shop",
    [LlmRubric("Be kind.", lambda prompt: JudgeReply(0.1, "rude"), 0.5, 0.1)],
    read_cases(Path(__file__).with_name("reviewed.json"))[:2],
    samples=2,
    min_agreement="2/2",
    capture=CaptureSource("reviewed.json", "private"),
)
"""


def answers(count):
    answer = {"output": "Go away.", "check": "llm_rubric", "good": False, "input": "Hello?"}
    return json.dumps([{"id": f"r{n}", "reviewed_answer": answer} for n in range(count)])


def test_the_file_may_not_exist_yet_and_reviewed_answers_need_no_target(write):
    write("evals/suite.toml", TOML)
    suite, _ = load_suite("evals/suite.toml")
    assert suite.capture == CaptureSource("reviewed.json", "private", "llm_rubric")
    assert (suite.cases, suite.deterministic_output) == ((), True)
    assert suite.assertions[0].judge.pricing.declared_price("gpt-5-mini").output_per_mtok == 2
    write("evals/reviewed.json", answers(1))
    assert load_suite("evals/suite.toml")[0].cases[0].reviewed_answer.good is False


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('["reviewed.json"]', '"cases.json"', "leaves out reviewed.json, the capture file"),
        ('["reviewed.json"]', '["reviewed.json", "cases.json"]', "missing `target`"),
        ('"private"', '"secret"', r'\[capture\]: repository must be "private" or "public"'),
        ('repository = "private"', "", r"\[capture\]: missing `repository`"),
        ('check = "llm_rubric"', 'check = "tone"', "no check is named 'tone'"),
        ('file = "reviewed.json"', 'file = "../../r.json"', "`cases_file` names .* outside"),
        ('"other/model"', '"model"', r"\[suggest\]: `model` must be"),
        ('model = "other/model"', 'model = "a/b"\nassist = true', "unknown key `assist`"),
        ("output = true", 'output = "yes"', "`deterministic_output` must be true or false"),
        ('judge = "openai/gpt-5-mini"', "", "`judge_pricing`"),
    ],
)
def test_toml_refusals(write, old, new, message):
    write("evals/cases.json", '[{"id": "a"}]')
    assert old in TOML
    write("evals/suite.toml", TOML.replace(old, new))
    with pytest.raises(UsageError, match=message):
        load_suite("evals/suite.toml")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"record_responses": "no"}, "record_responses must be True or False"),
        ({"deterministic_output": 1}, "deterministic_output must be True or False"),
        ({"capture": "reviewed.json"}, "not a CaptureSource"),
        ({"capture": CaptureSource("r.json", "public", "contains")}, "has no judge"),
        ({"cases": []}, "cases is empty"),
    ],
)
def test_suite_refusals(fields, message):
    with pytest.raises(RefusedError, match=message):
        suite_of(Contains("x"), rubric(), **fields)


def test_neither_is_hashed():
    other = suite_of(capture=CaptureSource("r.json", "public"), deterministic_output=True)
    assert other.config_hash() == suite_of().config_hash()


def test_a_python_suite_from_no_answer_to_one_that_it_leaves_out(folder):
    def digline(command, *flags, exits=0):
        return folder.digline(command, *flags, suite="evals/suite.py", exits=exits)

    folder.write("evals/suite.py", PYTHON)
    assert "nothing was judged" in digline("run", exits=2).stderr
    folder.write("evals/reviewed.json", answers(1))
    digline("promote", "--run", digline("run").stdout.strip())
    digline("compare")
    folder.write("evals/reviewed.json", answers(2))
    assert json.loads(digline("compare", "--json", exits=2).stdout)["stale"]
    folder.write("evals/reviewed.json", answers(3))
    refusal = digline("compare", exits=64).stderr
    assert "leaves out cases of its capture file" in refusal and "reviewed.json: r2." in refusal
