"""The checks that read text, each against a second statement of its rule."""

import json
import re
from types import MappingProxyType

import pytest
from hypothesis import given
from hypothesis import strategies as st

from digline.core import (
    ALL_KINDS,
    STRUCTURED_ONLY,
    Affix,
    Contains,
    Equals,
    EvaluatorInputs,
    IsJson,
    Length,
    Levenshtein,
    Message,
    NotContains,
    Regex,
)

LETTERS = "aAbß S\n\u00a0😀\ud800"
texts = st.lists(st.sampled_from(LETTERS), max_size=8).map("".join)
needles = st.lists(st.sampled_from(LETTERS), min_size=1, max_size=2).map("".join)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | st.sampled_from(["", "a", 0.5]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)


def verdict(check, output, **known):
    return check(EvaluatorInputs(output, **known))


def positions(text, needle, case_sensitive):
    """The text as it is searched, and each span at which the needle stands in it."""
    if not case_sensitive:
        text, needle = (s.lower().replace("ß", "ss") for s in (text, needle))
    spans = [(start, start + len(needle)) for start in range(len(text) - len(needle) + 1)]
    return text, [(start, end) for start, end in spans if all(map(alike, text[start:end], needle))]


def alike(found, wanted):
    return found == wanted or (found, wanted) == ("\u00a0", " ")


@given(texts, needles, st.booleans())
def test_searches_agree_with_a_scan_of_every_position(text, needle, case_sensitive):
    searched, spans = positions(text, needle, case_sensitive)
    assert verdict(Contains(needle, case_sensitive), text).score.score == float(bool(spans))
    assert verdict(NotContains(needle, case_sensitive), text).score.score == float(not spans)
    starts = any(start == 0 for start, _ in spans)
    ends = any(end == len(searched) for _, end in spans)
    assert verdict(Affix(needle, "start", case_sensitive), text).passed == starts
    assert verdict(Affix(needle, "end", case_sensitive), text).passed == ends
    assert verdict(Regex(re.escape(needle)), text).passed == (needle in text)


@pytest.mark.parametrize("case_sensitive", [True, False])
@pytest.mark.parametrize(
    ("needle", "text", "found"),
    [
        ("I can't help", "I can\u2019t help", True),
        ("I can\u2019t", "I can't", False),
        ("I can\u2019t", "I can\u2018t", False),
        ('"no" 9-5', "\u201cno\u201d\u202f9\u20135", True),
        ("\u2014", "-", False),
        ("'", "\u201c", False),
        ("caf\u00e9", "cafe\u0301", True),
        ("cafe\u0301", "caf\u00e9", True),
        ("cafe", "cafe\u0301", False),
        ("j", "\u01f0", False),
    ],
)
def test_a_needle_matches_other_spellings_of_itself(needle, text, found, case_sensitive):
    assert verdict(Contains(needle, case_sensitive), f"é {text}.").passed == found
    assert verdict(NotContains(needle, case_sensitive), text).passed != found
    assert verdict(Affix(needle, "start", case_sensitive), f"{text}.").passed == found
    assert verdict(Affix(needle, "end", case_sensitive), f"é{text}").passed == found


def test_an_accent_has_one_spelling_for_every_text_check_but_equals():
    composed, decomposed = "caf\u00e9", "cafe\u0301"
    for one, other in [(composed, decomposed), (decomposed, composed)]:
        assert verdict(Regex(f"^{one}$"), other).passed
        assert verdict(Length(4, 4), other).passed
        assert verdict(Levenshtein(), one, expected=other).score.score == 1
        assert not verdict(Equals(), one, expected=other).passed
    assert not verdict(Regex("9-5"), "9\u20135").passed


def test_an_affix_is_named_for_its_end():
    names = [Affix("a").name, Affix("a", "end").name, Affix("a", name="greets").name]
    assert names == ["starts_with", "ends_with", "greets"]


def test_a_regex_has_no_flags_but_its_own():
    assert not verdict(Regex("^b$"), "a\nB").passed
    assert verdict(Regex("(?im)^b$"), "a\nB").passed
    assert verdict(Regex(re.compile("b", re.IGNORECASE)), "a\nB").passed


@given(texts, st.integers(0, 4), st.integers(0, 4), st.sampled_from(["characters", "words"]))
def test_length_counts_within_inclusive_bounds(text, minimum, room, unit):
    length = len(re.findall(r"(?s)." if unit == "characters" else r"\S+", text))
    maximum = minimum + room
    both = verdict(Length(minimum, maximum, unit), text)
    assert both.passed == (length in range(minimum, maximum + 1))
    assert both.score.metadata == {
        "length": length,
        "unit": unit,
        "minimum": minimum,
        "maximum": maximum,
    }
    capped = verdict(Length(maximum=maximum, unit=unit), text)
    assert capped.passed == (length <= maximum)
    assert "minimum" not in capped.score.metadata


def edit_distance(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        above, row = row, [i]
        for j, y in enumerate(b, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (x != y)))
    return row[-1]


@given(texts, texts)
def test_levenshtein_agrees_with_the_textbook_table(text, expected):
    distance, length = edit_distance(text, expected), max(len(text), len(expected))
    score = verdict(Levenshtein(), text, expected=expected).score
    assert score.metadata == {"distance": distance, "length": length}
    assert score.score == (round((length - distance) / length, 6) if length else 1.0)


def test_levenshtein_takes_long_texts():
    result = verdict(Levenshtein(), "ab" * 10_000, expected="ba" * 10_000)
    assert (result.score.score, result.score.metadata["distance"]) == (0.9999, 2)


@given(json_values, st.sampled_from(["any", "object", "array"]))
def test_is_json_tells_the_top_level(value, top_level):
    text = json.dumps(value)
    kind = {"{": "object", "[": "array"}.get(text[0], "scalar")
    result = verdict(IsJson(top_level), text)
    assert result.passed == (top_level in ("any", kind))
    assert result.score.metadata == {"json_kind": kind}


@pytest.mark.parametrize(
    "text", ["", "{", "{'a': 1}", "```json\n{}\n```", "{} {}", "NaN", "[Infinity]"]
)
def test_text_that_is_not_json_fails(text):
    result = verdict(IsJson(), text)
    assert (result.status, result.score.metadata) == ("fail", {"json_kind": "invalid"})


def in_other_containers(value):
    if isinstance(value, dict):
        return MappingProxyType({k: in_other_containers(value[k]) for k in reversed(value)})
    return tuple(map(in_other_containers, value)) if isinstance(value, list) else value


@given(json_values, json_values)
def test_equals_is_python_equality_whatever_the_containers(a, b):
    for other in (a, b):
        expected = in_other_containers({"key": other})
        assert verdict(Equals(), {"key": a}, expected=expected).passed == (a == other)


@pytest.mark.parametrize(
    ("output", "expected", "status"),
    [
        ("a ", "a", "fail"),
        ({"n": 0.1 + 0.2}, {"n": 0.3}, "fail"),
        ({"n": b"a"}, {"n": [97]}, "fail"),
        ([Message("user", "hi")], (Message("user", "hi"),), "pass"),
        ("a", None, "error"),
        ("1", 1, "error"),
        ("{}", {}, "error"),
    ],
)
def test_equals_converts_nothing(output, expected, status):
    assert verdict(Equals(), output, expected=expected).status == status


@pytest.mark.parametrize("expected", [None, {"a": "a"}])
def test_levenshtein_needs_expected_text(expected):
    assert verdict(Levenshtein(), "a", expected=expected).status == "error"


@pytest.mark.parametrize(
    ("check", "output", "reason"),
    [
        (NotContains("a"), {"b": 1}, "takes text output, and this one is structured"),
        (NotContains("a"), [], "takes text output, and this one is conversation"),
        (NotContains("a"), None, "of type NoneType"),
        (NotContains("a"), b"", "of type bytes"),
        (Equals(), [{"role": "user", "content": "hi"}], "list of Message(role, content)"),
        (Equals(), [1, 2], '{"items": [...]}'),
        (NotContains("a", accepts=ALL_KINDS), {"b": 1}, "can only read text"),
        (NotContains("a", accepts=STRUCTURED_ONLY), "b", "takes structured output"),
    ],
)
def test_an_output_of_another_kind_is_an_error_that_says_why(check, output, reason):
    result = verdict(check, output)
    assert (result.status, result.score.score, result.score.metadata) == ("error", None, {})
    assert reason in result.reason
