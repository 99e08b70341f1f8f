"""Users' regular expressions mean what they mean to `re`, and have a time limit."""

import random
import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

from digline.core import EvaluatorInputs, JsonSchema, PiiAbsent, PiiPattern, Regex
from digline.core.checks import matching

PIECES = r"""
    a b A é ß i k . \w \W \s \S \d \D \b \B ^ $ \A \Z [^a] [a-z] [^\W\d] [\W_] [^\S\n] [[:alpha:]]
    {e} {i} {,2} {2} * + ? *? *+ | (a) (\w|\s) (?i:a) (?a:\w) (?s:.) (?-i:a) (?=a) (?!a) (?<=a)
    (?<!a) (?>a*) \1 (?(1)a|b) (?(1)a) \n
"""
LETTERS = "aabAB é\u0301²٣_\n\x1c{e}:]ßK\u0131"

EXPONENTIAL = "^(a|aa)+$"
ALMOST = "a" * 80 + "!"


def test_a_pattern_finds_what_re_finds():
    rng = random.Random(1)
    compared = 0
    with warnings.catch_warnings(action="ignore"):
        for _ in range(600):
            flags = rng.choice(["", "", "(?i)", "(?m)", "(?a)", "(?x)"])
            pattern = flags + "".join(rng.choices(PIECES.split(), k=rng.randint(1, 4)))
            try:
                expression = re.compile(pattern)
            except re.error:
                continue
            compared += 1
            for length in range(12):
                text = "".join(rng.choices(LETTERS, k=length))
                assert matching.findall(pattern, text) == expression.findall(text), (pattern, text)
    assert compared > 300


def test_nested_repeats_get_their_answer():
    sentence = "Thank you for writing to our customer support team about your order!"
    assert Regex(r"^(\w+\s?)+\.$")(EvaluatorInputs(sentence)).status == "fail"


@pytest.mark.parametrize(
    ("check", "output"),
    [
        (Regex(EXPONENTIAL), ALMOST),
        (PiiAbsent([PiiPattern("mine", EXPONENTIAL)]), ALMOST),
        (JsonSchema({"pattern": EXPONENTIAL}), f'"{ALMOST}"'),
        (JsonSchema({"patternProperties": {EXPONENTIAL: True}}), {ALMOST: 1}),
        (
            JsonSchema({"additionalProperties": False, "patternProperties": {EXPONENTIAL: True}}),
            {ALMOST: 1},
        ),
        (
            JsonSchema(
                {
                    "$schema": "http://json-schema.org/draft-07/schema#",
                    "pattern": EXPONENTIAL,
                    "items": {"$ref": "#"},
                }
            ),
            f'["{ALMOST}"]',
        ),
    ],
)
def test_a_pattern_that_would_never_end_is_an_error_on_any_thread(monkeypatch, check, output):
    monkeypatch.setattr(matching, "TIME_LIMIT_SECONDS", 0.02)
    with ThreadPoolExecutor(1) as pool:
        verdict = pool.submit(check, EvaluatorInputs(output)).result()
    assert verdict.status == "error"
    assert verdict.reason.startswith(f"the pattern {EXPONENTIAL!r} was stopped after 0.02 s")


def test_the_applications_own_use_of_jsonschema_is_left_to_re(monkeypatch):
    assert JsonSchema({"pattern": "a"})(EvaluatorInputs('"a"')).passed
    monkeypatch.delattr(matching, "search")
    assert not jsonschema.Draft202012Validator({"pattern": "a"}).is_valid("b")
