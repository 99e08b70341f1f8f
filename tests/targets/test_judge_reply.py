"""Reading what a judge's model wrote."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from digline.core import ClaimReply, JudgeAbstained, JudgeReply
from digline.targets import ClaimCountJudge, Completion, ScoreJudge, Usage, free, loads_lenient

FINAL = '{"score": 0.3, "reason": "vague"}'
DRAFT = '{"score": 0.9, "reason": "fine"}'


def judged(text, base=ScoreJudge, finish="stop"):
    class Judge(base):
        def _complete(self, system, prompt):
            return Completion(text, Usage(1, 7), finish, finish)

    return Judge("m", max_tokens=7, pricing=free("m"))("prompt")


@pytest.mark.parametrize(
    "text",
    [
        FINAL,
        f"Here:\n```json\n{FINAL}\n```",
        f"It wants {{street, hours}} :-{{ so {FINAL}",
        f'It returned {{"open": true}}. {FINAL}',
        f'In the form {{"score": <number>}}: {FINAL}',
        f"<think>{DRAFT} or not</think>{FINAL}",
        f'<thinking>{{"score": 0.9, </thinking>{FINAL}',
        f"{DRAFT}, but no.</think>\n{FINAL}",
        f'{FINAL} I repeat: {{"score": 0.3, "reason": "again"}}',
        "{" + FINAL,
        '{"score": "0.3", "reason": " vague\n", "abstain": false}',
        "{'score': 0.3, 'reason': 'vague'}",
        '{"score": .3, "reason": "vague",}',
        '```json\n{\n  score: 0.3, // low\n  reason: "vague"\n}\n```',
        '{"reason": "vague" "score": 0.3, "abstain": False}',
        '{"score": 0.3, "reason": "vague"',
        "{“score”: 0.3, “reason”: “vague”}",
        f"<think>{DRAFT}</think>{{'Score': '0.3', 'tone': 'dry, flat', 'Reason': 'vague'}}",
    ],
)
def test_the_verdict_is_found(text):
    assert judged(text) == JudgeReply(0.3, "vague")


@pytest.mark.parametrize(
    ("written", "reason"),
    [('says "nine", not "ten"', None), (r"it\'s in C:\docs \u00e9", "it's in C:\\docs é")],
)
def test_a_reason_may_be_badly_escaped(written, reason):
    assert judged(f'{{"score": 0.3, "reason": "{written}"}}') == JudgeReply(0.3, reason or written)


def test_a_closing_tag_that_a_reason_quotes_hides_no_verdict():
    reason = "says x</think>{'score': 1, 'reason': 'y'}"
    assert judged(f'So: {{"score": 0.3, "reason": "{reason}"}}') == JudgeReply(0.3, reason)


@given(st.lists(st.sampled_from(["<think>", "</think>", DRAFT, *'{}"\\,'])).map("".join))
def test_nothing_in_a_reason_is_read_as_structure(reason):
    verdict = {"score": 0.3, "reason": reason}
    assert loads_lenient(f"<think>hm</think>So: {json.dumps(verdict)}.") == verdict


@given(st.lists(st.sampled_from(["<think>", "</think>", FINAL, *"{}[\"' x"])).map("".join))
def test_any_text_gives_an_object_or_a_value_error(text):
    try:
        found = loads_lenient(text)
    except ValueError:
        return
    assert isinstance(found, dict)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{DRAFT} On reflection {FINAL}", "two different verdicts"),
        (f'{FINAL} {{"abstain": true, "reason": "x"}}', "two different verdicts"),
        ('{"score": 0.9, "score": 0.3, "reason": "x"}', "not one valid JSON object"),
        (f'{{"score": 0.3, "reason": "it says {DRAFT}"}}', "not one valid JSON object"),
        (f'{{"score": 0.3, "reason": "a "b""}} It claims {DRAFT}', "not one valid JSON object"),
        (f'{DRAFT} No: {{"score": 0.3, "reason": "va', "not one valid JSON object"),
        ('{"score": 0,3, "reason": "x"}', "not one valid JSON object"),
        ('{"reason": "x", "score": 0.', "not one valid JSON object"),
        ('{"score": 0.9, "reason": "names the stre', "not one valid JSON object"),
        ("{'score': 0.9, 'reason': 'x'} No, score: 0.1", "not one valid JSON object"),
        ("{'said': {'score': 1, 'reason': 'x'}}", "not one valid JSON object"),
        ("{'score': 8, 'reason': 'x'}", "from 0 to 1, not 8"),
        (f"<think>Maybe {DRAFT}", "before its reasoning does"),
        (f"<think>{DRAFT}</think>", "blank"),
        (f"[{DRAFT}]", "not an object"),
        ("[" * 100_000, "no JSON object"),
        ("Looks good to me", "no JSON object: 'Looks good to me'"),
        (" \n", r"blank \(finish stop, 7 output tokens\)"),
        ('{"grade": 1, "reason": "x"}', "no 'score'"),
        ('{"score": 1, "reason": " "}', "no 'reason'"),
        ('{"score": 1, "reason": "x", "abstain": "no"}', "'abstain' is \"no\""),
    ],
    ids=lambda value: value[:30],
)
def test_a_doubtful_reply_is_an_error(text, message):
    with pytest.raises(ValueError, match=message):
        judged(text)


@pytest.mark.parametrize("score", ["8", "-0.5", "NaN", '"NaN"', "true", "null", '"3/4"', "[1]"])
def test_a_bad_score_is_named_and_never_mended(score):
    with pytest.raises(ValueError, match="score") as error:
        judged(f'{{"score": {score}, "reason": "x"}}')
    assert score in str(error.value)


@pytest.mark.parametrize(
    ("finish", "message"), [("length", "token limit, max_tokens=7"), ("filtered", "withheld")]
)
def test_a_reply_cut_short_is_an_error_even_if_it_parses(finish, message):
    with pytest.raises(ValueError, match=message):
        judged(DRAFT, finish=finish)


def test_abstaining_outranks_a_score():
    with pytest.raises(JudgeAbstained, match="unreadable"):
        judged('{"score": 1, "abstain": true, "reason": "unreadable"}')


def test_claims_are_whole_numbers():
    reply = judged('{"supported": "2", "total": 3.0, "reason": "x"}', ClaimCountJudge)
    assert repr(reply) == repr(ClaimReply(2, 3, "x"))
    with pytest.raises(ValueError, match=r"1\.5, not a whole number"):
        judged('{"supported": 1.5, "total": 3, "reason": "x"}', ClaimCountJudge)
