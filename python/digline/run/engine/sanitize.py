"""Sanitizing verdicts: whatever a check raises or returns, the run gets one that it can store."""

import json
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

from digline.core.awaiting import awaited
from digline.core.records import ParsedCase, ascii_json, encode
from digline.core.result import CaseResult
from digline.core.verdict import Check, Score, Verdict, verdict_of
from digline.secrets import Secrets
from digline.text import truncated

_LONGEST_REASON = 500
_OUR_MARKS = frozenset({"misnamed", "unreconciled"})
_ASSERTION_ID, _IDENTITY, _STATUS = map(attrgetter, ("assertion_id", "identity", "status"))


def describe(error: BaseException) -> str:
    """An exception's type and text."""
    try:
        return f"{type(error).__name__}: {error}"
    except Exception:
        return type(error).__name__


def failure(check: Check, reason: str, secrets: Secrets) -> Verdict:
    """An error whose reason may quote anything. Masking comes first: half a key is not found."""
    return verdict_of(check, None, truncated(secrets.mask(reason), _LONGEST_REASON), {})


def asked(check: Any, question: object, secrets: Secrets) -> Verdict:
    """What a check or an aggregate answers, or an error if that is no verdict."""
    try:
        verdict = check(question)
        if not isinstance(verdict, Verdict) and not isinstance(
            verdict := awaited(verdict), Verdict
        ):
            kind = type(verdict).__name__
            return failure(check, f"the check returned {kind}, not a Verdict", secrets)
        metadata = verdict.score.metadata
        if metadata and not _OUR_MARKS.isdisjoint(metadata):
            kept = {key: value for key, value in metadata.items() if key not in _OUR_MARKS}
            verdict = replace(verdict, score=replace(verdict.score, metadata=kept))
        reason = secrets.mask(str(verdict.reason))
        return verdict if reason == verdict.reason else replace(verdict, reason=reason)
    except Exception as error:
        return failure(check, f"the check raised {describe(error)}", secrets)


def has_error(result: CaseResult) -> bool:
    return "error" in map(_STATUS, result.verdicts)


def misnamed(check: Check, verdicts: Sequence[Verdict]) -> Verdict | None:
    """The error to record if the check answered under another name."""
    for verdict in verdicts:
        if verdict.score.name != check.name:
            reason = (
                f"the check {check.name!r} named its verdict {verdict.name!r}: use its own name"
            )
            return verdict_of(check, None, reason, {"misnamed": True})
    return None


def reconciled(verdicts: list[Verdict], checks: Sequence[Check]) -> list[Verdict]:
    """Exactly one verdict for each check's id. Any other becomes an error, as does each gap."""
    if list(map(_ASSERTION_ID, verdicts)) == list(map(_IDENTITY, checks)):
        return verdicts
    waiting = {check.identity: check for check in checks}
    accounted = []
    for verdict in verdicts:
        if waiting.pop(str(verdict.assertion_id), None) is None:
            verdict = replace(
                verdict,
                score=Score(verdict.name, None, {"unreconciled": True}),
                status="error",
                reason="this verdict's assertion_id is not that of a check still to answer",
                assertion_id=str(verdict.assertion_id),
            )
        accounted.append(verdict)
    for _, check in sorted(waiting.items()):
        reason = "no verdict came back with this check's identity as its assertion_id"
        accounted.append(verdict_of(check, None, reason, {"unreconciled": True}))
    return accounted


def storable(result: CaseResult, secrets: Secrets) -> tuple[CaseResult, str, ParsedCase]:
    """The result as it can be stored, with no known secret; its ASCII JSON; and that as read."""
    if result.suspended:
        result = replace(result, suspended=secrets.mask_shown(result.suspended))
    try:
        text, parsed = _serialized(result)
    except Exception:
        result = replace(result, verdicts=[_storable_verdict(v) for v in result.verdicts])
        text, parsed = _serialized(result)
    if secrets.occur_in(text):
        record = json.loads(text)
        record["responses"] = secrets.mask_data(record.get("responses", []))
        for verdict in record["verdicts"]:
            verdict.update({key: secrets.mask_data(verdict[key]) for key in ("metadata", "reason")})
        result = CaseResult.from_record(record)
        text, parsed = _serialized(result)
    return result, text, parsed


def storable_aggregates(verdicts: Sequence[Verdict], secrets: Secrets) -> list[Verdict]:
    """The verdicts of aggregates, by the same rules as those of a case."""
    return [storable(CaseResult("-", [verdict]), secrets)[0].verdicts[0] for verdict in verdicts]


def _storable_verdict(verdict: Verdict) -> Verdict:
    """The verdict, or an error in its place if no document could hold it."""
    try:
        _serialized(CaseResult("-", [verdict]))
    except Exception as error:
        reason = f"the check's verdict cannot be stored: {describe(error)[:_LONGEST_REASON]}"
        return replace(verdict, score=Score(verdict.name), status="error", reason=reason)
    return verdict


def _serialized(result: CaseResult) -> tuple[str, ParsedCase]:
    text = ascii_json(record := result.to_record())
    if "\\ud" in text:  # A lone surrogate is stored spelt out, and one of a pair as it is.
        text = ascii_json(json.loads(encode(record)))
    return text, ParsedCase(text)
