"""The card of a case: its input, its answers before and now, and its checks, ready to print."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from digline.core.assertions import Assertion, expectations
from digline.core.health import some
from digline.core.judge import readable
from digline.core.records import Record
from digline.report.figures import decimals, score
from digline.report.text_diff import Excerpt, excerpt, word_diff
from digline.run.case import GENERATED_PREFIX, Case
from digline.text import stored, truncated

if TYPE_CHECKING:
    from digline._shapes import CardAnswers, CardCheck, CaseCard

_ITEMS = 20  # variables or passages
_CHECKS, _SCORES = 50, 10
_SHORT_INPUT, _TITLE = 300, 80
_SAMPLES_LISTED = re.compile(r"\Athe mean of \d+ samples \([-\de., ]*\); ")

Named: TypeAlias = tuple[str, str]
Sides: TypeAlias = tuple[Excerpt | None, Excerpt | None]


class Declaration(NamedTuple):
    """What the suite declares of a case, as text. `title` stands beside a generated id."""

    title: str | None = None
    variables: Sequence[Named] = ()
    expected: Sequence[Named] = ()
    context: Sequence[str] = ()
    fixed_answer: Sequence[Named] = ()
    edited: bool = False

    def texts(self) -> list[str]:
        return [
            *(text for _, text in (*self.variables, *self.expected, *self.fixed_answer)),
            *self.context,
        ]


_UNDECLARED = Declaration()


class Declarations:
    """The suite's cases as they are today. `edited` says which of some differ from the run's."""

    def __init__(
        self,
        cases: Sequence[Case] = (),
        checks: Sequence[Assertion] = (),
        edited: Callable[[Sequence[Case]], Collection[str]] = lambda cases: (),
        mask: Callable[[str], str] = str,
    ) -> None:
        self._cases, self._checks, self._edited, self._mask = cases, checks, edited, mask

    def of(self, ids: Iterable[str]) -> dict[str, Declaration]:
        """Of a case that was edited since the run, only that is said."""
        wanted = set(ids)
        found = {case.id: case for case in self._cases if case.id in wanted}
        edited = set(self._edited([*found.values()])) if found else ()
        return {
            key: Declaration(edited=True) if key in edited else self._declaration(case)
            for key, case in found.items()
        }

    def holding(self, text: str) -> list[str]:
        """The ids of the cases that declare `text`, in any letter case."""
        wanted, declared = text.lower(), self.of(case.id for case in self._cases) if text else {}
        return [key for key, one in declared.items() if wanted in "\n".join(one.texts()).lower()]

    def _declaration(self, case: Case) -> Declaration:
        expected, title = dict(expectations(self._checks, case)), None
        variables = {name: value for name, value in case.vars.items() if name not in expected}
        if fixed := case.fixed_answer:
            variables |= {"input": fixed.input}
        if case.id.startswith(GENERATED_PREFIX):
            from digline.run.casefile import row_text

            title = self._mask(row_text(case, 1000) or "")  # Whole, or a part of a key might stay.
            title = truncated(title, _TITLE)
        context = [self._text(passage) for passage in case.context]
        answer = self._named({"": fixed.output}) if fixed else ()
        wanted = self._named({"": case.expected} | expected)
        return Declaration(title, self._named(variables), wanted, context, answer)

    def _named(self, values: Mapping[str, object]) -> list[Named]:
        texts = ((name, self._text(value)) for name, value in values.items() if value is not None)
        return [(str(name), text) for name, text in texts if text]

    def _text(self, value: object) -> str:
        try:
            return str(value) if type(value) in (int, float) else self._mask(readable(value))
        except Exception:  # A variable may hold anything.
            return f"<{type(value).__name__}>"


class Check(NamedTuple):
    """A line of a card. `scores` is `before → now`, or one score if that is all there is."""

    mark: str
    name: str
    moved: bool
    scores: str
    below: str
    reason: str | None
    happened: str
    samples: str
    reasks: str


class Side(NamedTuple):
    """What was recorded before, or now. `sample` is which of how many is shown, and its score."""

    answer: Excerpt | None
    oversize: bool
    sample: tuple[int, int, str] | None
    steps: Excerpt | None
    has_steps: bool
    context: Sequence[tuple[bool, str]]  # whether the other side lacks the passage, and its text
    passages: int
    others: Sequence[str]


class Card(NamedTuple):
    """Each of `given` is a kind, such as `input`, whether it may be only today's, and its texts.

    `prompts` is the recorded input before and now, unless `given` says all that it does.
    A side is None where the target was not asked. `length` is how much is shown of each text.
    """

    case: "CaseCard"
    mark: str
    declared: Declaration
    given: Sequence[tuple[str, bool, Sequence[Named]]]
    variables: Sequence[Named]
    prompts: Sides | None
    sides: tuple[Side | None, Side | None] | None
    checks: Sequence[Check]
    length: int


def card(
    case: "CaseCard", declared: Declaration | None, sentences: Mapping[int, str], length: int
) -> Card:
    """`sentences` has the sentence on each row that needs one."""
    declared = declared or _UNDECLARED
    answers = case["before"], case["now"]
    before, now = (side["shown"] or {} if side else {} for side in answers)
    variables = declared.variables[:_ITEMS]
    is_old = not (now or variables)  # Then only the other side knows an input.
    prompt = (before if is_old else now).get("input")
    # A long prompt is mostly its template, which says nothing of this case.
    is_declared = bool(variables) and not (prompt and len(prompt) <= _SHORT_INPUT)
    prompts: Sides | None = None
    if prompt and now and before.get("input") not in (None, prompt):
        prompts = word_diff(before["input"], prompt, length)
    elif prompt and is_declared and all(text != prompt for _, text in variables):
        prompts = None, excerpt(prompt, length)
    inputs = variables if is_declared else [("", prompt)] if prompt else []
    if len(inputs) == 1:
        inputs = [] if inputs[0][1] == declared.title else [("", inputs[0][1])]
    is_todays = not case["has_digest"]
    given = [
        ("old_input" if is_old else "input", is_todays and is_declared, inputs),
        ("expected", is_todays, declared.expected[:_ITEMS]),
        ("answer", is_todays, declared.fixed_answer),
    ]
    checks = [_check(check, sentences) for check in case["checks"][:_CHECKS]]
    return Card(
        case,
        checks[0].mark if checks else "suspended",
        declared,
        [one for one in given if one[2]],
        [] if is_declared else [one for one in variables if one[1] not in (prompt or "")],
        prompts,
        _sides(answers, before, now, length) if before or now else None,
        checks,
        length,
    )


def _check(check: "CardCheck", sentences: Mapping[int, str]) -> Check:
    before, now, bar, row = check["before"], check["now"], check["below"], check["row"]
    digits = 3
    if now is not None and (check["moved"] or bar):
        digits = decimals(*(now - other for other in (before, bar) if other is not None))
    scores = score(now, digits)
    if before is not None and (check["moved"] or score(before, digits) != scores):
        scores = f"{score(before, digits)} → {scores}"
    samples, reasks, reason = check["samples"], check["reasks"], check["reason"]
    if samples and reason:  # The line lists them itself.
        reason = _SAMPLES_LISTED.sub("", reason)
    return Check(
        check["mark"],
        check["check"],
        check["moved"],
        scores,
        "" if bar is None else score(bar, digits),
        reason,
        "" if row is None else sentences[row],
        _listed(samples) if samples and (check["moved"] or len(set(samples)) > 1) else "",
        _listed(reasks) if reasks else "",
    )


def _listed(scores: Sequence[float | None]) -> str:
    return some(map(score, scores[:_SCORES]), len(scores))


def _sides(
    answers: "tuple[CardAnswers | None, CardAnswers | None]",
    before: Record,
    now: Record,
    length: int,
) -> tuple[Side | None, Side | None]:
    responses = before, now
    outputs = _marked(_output(before), _output(now), length)
    steps = _marked(_steps(before, length // 4), _steps(now, length // 4), length)
    has_steps = any(side and (side.parts or side.skipped) for side in steps)

    def side(at: int) -> Side | None:
        if (recorded := answers[at]) is None:
            return None
        own, other = responses[at], responses[1 - at]
        number, count, scored = recorded["sample"]
        passages, theirs = own.get("context", ()), other.get("context")
        is_own = set(passages).difference(passages if theirs is None else theirs).__contains__
        return Side(
            outputs[at],
            own.get("oversize", False),
            (number, count, "" if scored is None else score(scored)) if count > 1 else None,
            steps[at] if has_steps else None,
            "steps" in own,
            [(is_own(passage), passage) for passage in passages[:_ITEMS]],
            len(passages),
            recorded["others"],
        )

    return side(0), side(1)


def _marked(before: str | None, now: str | None, length: int) -> Sides:
    if before is not None and now is not None:
        return word_diff(before, now, length)
    first, second = (None if text is None else excerpt(text, length) for text in (before, now))
    return first, second


def _output(response: Record) -> str | None:
    """JSON is indented, and a conversation has a line for each turn."""
    text: str | None = response.get("output")
    if text is None or response["kind"] == "text":
        return text
    try:
        data = json.loads(text)
        if response["kind"] == "conversation":
            return readable(data)
        return stored(json.dumps(data, indent=2, ensure_ascii=False))
    except (ValueError, TypeError, RecursionError):
        return text


def _steps(response: Record, length: int) -> str | None:
    """A line for each step, or else for each tool call. None if neither was recorded."""
    names = response.get("tools")
    steps = response.get(
        "steps", response.get("tool_calls", names and [{"tool": n} for n in names])
    )
    return None if steps is None else "\n".join(_step_lines(steps, length))


def _step_lines(steps: Sequence[Record], length: int) -> Iterator[str]:
    for step in steps:
        if step.get("actor") == "model":
            yield f"model: {step['finish']}" if "finish" in step else "model"
            continue
        line = f"{step.get('tool') or '?'}({truncated(step.get('arguments', ''), length)})"
        line += " ✕" * (step.get("status") == "error")
        yield f"{line} → {truncated(step['result'], length)}" if "result" in step else line
