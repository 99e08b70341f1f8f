"""Parsing a judge's verdict out of a model's text. What is in doubt is an error, never a guess."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

_VERDICT_KEYS = ("score", "supported", "total", "abstain")
_LANDMARK = r"""<(/?)(?:think|thinking|reasoning)>|\{\s*["']|\}"""
_VERDICT_FIELD = rf"""["'](?:{"|".join(_VERDICT_KEYS)})["']\s*:\s*["']?(?:[-.\d]|true)"""
_QUOTED_CHARACTERS = 200


def loads_lenient(text: str) -> Mapping[str, Any]:
    """The JSON object in a judge's reply, which may come in a fence, amid prose or after reasoning.

    Drafts in the reasoning are ignored. A verdict may have single or unescaped quotes, bare keys, a
    stray comma or no last brace, so long as it is the only one and it is complete. Raises
    `ValueError` if there is none, or if two verdicts differ.
    """
    try:
        whole = _DECODER.decode(text)
    except (ValueError, RecursionError):
        return _sole_verdict(_objects_after_reasoning(text), text)
    if not isinstance(whole, dict):
        raise ValueError(f"the reply is JSON but not an object: {_quoted(text)}")
    return whole


def _objects_after_reasoning(text: str) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    reasoning = False
    damaged = False  # A verdict was begun in an object that is not valid JSON.
    depth = 0  # Objects inside an invalid one are its contents, such as a quoted answer.
    landmark, field = re.compile(_LANDMARK), re.compile(_VERDICT_FIELD)
    position = answer_start = 0
    while mark := landmark.search(text, position):
        damaged |= depth > 0 and field.search(text, position - 1, mark.end()) is not None
        position = mark.end()
        if mark[1] == "/":
            found, reasoning, damaged, depth, answer_start = [], False, False, 0, position
        elif mark[1] == "":
            reasoning = True
        elif mark[0] == "}":
            depth = max(0, depth - 1)
        else:
            try:
                value, position = _DECODER.raw_decode(text, mark.start())
                found += [] if depth else [value]
            except (ValueError, RecursionError):
                depth += 1
    if reasoning:
        raise ValueError(f"the reply ends before its reasoning does: {_quoted(text)}")
    if (damaged or depth or not found) and (verdict := _sloppy_verdict(text[answer_start:])):
        return [verdict]
    if damaged or depth:
        raise ValueError(f"the reply's verdict is not one valid JSON object: {_quoted(text)}")
    return found


_QUOTE = "[\"'“”]"
_GAP = r"(?:[\s,]|//[^\n]*\n)"
_FIELD = rf"""{_QUOTE}?(\w++){_QUOTE}?\s*:\s*("[^"]*"|'[^']*'|[^\s,{{}}"']++)"""
_SLOPPY = (
    rf"(?is)[^{{]*+\{{[{{\s]*+(?P<before>(?:{_FIELD}{_GAP}++)*?){_QUOTE}?reason{_QUOTE}?\s*:\s*"
    rf"""(?:(?P<quote>["'])|“)(?P<reason>.*?)(?<!\\)(?(quote)(?P=quote)|”)"""
    rf"(?:(?P<after>(?:{_GAP}++{_FIELD})*+){_GAP}*+\}}|[\s`]*\Z)"
)
_ANY_VERDICT_KEY = rf"""(?i)\b({"|".join(_VERDICT_KEYS)})\\?{_QUOTE}?\s*:"""
_ESCAPE = r"""(?:\\u[0-9a-fA-F]{4})+|\\["\\/nrt']"""


def _sloppy_verdict(text: str) -> dict[str, Any] | None:
    """A flat object with the wrong quotes, commas or escapes, or without its last brace.

    A library that repairs JSON would also complete a verdict that was cut short, or choose between
    two. Here every mention of a verdict's key in the text must be a field of this one object.
    """
    if not (found := re.match(_SLOPPY, text)):
        return None
    fields = re.findall(_FIELD, re.sub(r"(?<=[\s,])//[^\n]*\n", "", found["before"]))
    fields += re.findall(_FIELD, found["after"] or "")
    verdict = {key.lower(): _scalar(value) for key, value in fields if key.lower() in _VERDICT_KEYS}
    if not verdict or len(re.findall(_ANY_VERDICT_KEY, text)) != len(verdict):
        return None
    return verdict | {"reason": re.sub(_ESCAPE, _unescaped, found["reason"])}


def _scalar(written: str) -> object:
    return {"true": True, "false": False}.get(written.lower(), written.strip("\"'“”"))


def _unescaped(escape: re.Match[str]) -> str:
    return "'" if escape[0] == "\\'" else str(json.loads(f'"{escape[0]}"'))


def _sole_verdict(objects: list[dict[str, Any]], text: str) -> dict[str, Any]:
    if not objects:
        raise ValueError(f"the reply holds no JSON object: {_quoted(text)}")
    verdicts = [found for found in objects if any(key in found for key in _VERDICT_KEYS)]
    answers = [{key: found[key] for key in _VERDICT_KEYS if key in found} for found in verdicts]
    for other in answers[1:]:
        if other != answers[0]:
            raise ValueError(f"the reply holds two different verdicts, {answers[0]} and {other}")
    return (verdicts or objects)[0]


def _without_contradiction(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if any(key in _VERDICT_KEYS and v is not fields[key] and v != fields[key] for key, v in pairs):
        raise ValueError("a key has two values")
    return fields


# Not strict: models put raw line breaks in their reasons.
_DECODER = json.JSONDecoder(object_pairs_hook=_without_contradiction, strict=False)


def number(verdict: Mapping[str, Any], key: str) -> float:
    """A finite number, which may have been written as a string."""
    if key not in verdict:
        raise ValueError(f"the verdict has no {key!r}: {_quoted(json.dumps(verdict))}")
    value = verdict[key]
    try:
        # By way of `str`, so that true and null are no numbers.
        found = float(str(value))
    except ValueError:
        found = math.nan
    if not math.isfinite(found):
        raise ValueError(f"the verdict's {key!r} is {json.dumps(value)[:80]}, not a number")
    return found


def count(verdict: Mapping[str, Any], key: str) -> int:
    """A whole number."""
    found = number(verdict, key)
    if not found.is_integer():
        raise ValueError(f"the verdict's {key!r} is {found}, not a whole number")
    return int(found)


def reason(verdict: Mapping[str, Any]) -> str:
    """The reason, which every verdict needs."""
    found = verdict.get("reason")
    if not isinstance(found, str) or not found.strip():
        raise ValueError("the verdict gives no 'reason'")
    return found.strip()


def abstains(verdict: Mapping[str, Any]) -> bool:
    """Whether the judge declines, whatever else it says."""
    found = verdict.get("abstain", False)
    if not isinstance(found, bool):
        raise ValueError(f"the verdict's 'abstain' is {json.dumps(found)[:80]}, not true or false")
    return found


def _quoted(text: str) -> str:
    return repr(text[:_QUOTED_CHARACTERS]) + "…" * (len(text) > _QUOTED_CHARACTERS)
