"""decide.py and answer.py on made-up cycles: the policy's rules, and the journal."""

import hashlib
import json
import tomllib
from itertools import count

import pytest

from examples.operating import NOON, script

JOURNAL = ".digline/acme/decisions/suite.jsonl"
CONFIG = """
operator = { suite = "evals/suite.py", cadence = "0 0 * * *" }
stopping_rule = { max_reruns = 1, structural_flip_cases = 3 }
budget = { max_target_calls = 10 }

[policy]
name = "ours"
quiet_hours = { from = "22:00", to = "07:00", tz = "Europe/Rome" }
"""
REFUND, PARCEL, ACCURACY = ("refund", "equals"), ("parcel", "equals"), ("", "accuracy")
CANARY = {"about": "run", "kind": "canary", "state": True}


def regression(case_id, assertion):
    return {
        "kind": "regressed",
        "scope": "case" if case_id else "run",
        "case_id": case_id,
        "assertion": assertion,
        "assertion_id": f"id-of-{assertion}",
        "denominator_moved": False,
    }


class Operator:
    """A policy whose clauses, named 0, 1 and so on, have these conditions."""

    def __init__(self, folder, *conditions):
        self.folder, self.keys = folder, count()
        text = CONFIG + "".join(
            f'[[policy.hold]]\nname = "{n}"\nbecause = "known"\n{condition}\n'
            for n, condition in enumerate(conditions)
        )
        folder.write("operator.toml", text)
        table = json.dumps(tomllib.loads(text)["policy"], sort_keys=True, separators=(",", ":"))
        self.digest = hashlib.sha256(table.encode()).hexdigest()[:16]

    def cycle(self, *regressed, verdict="drift", facts=(), causes=()):
        facts = [*facts, *(regression(*check) for check in regressed)]
        run = {
            "key": f"k{next(self.keys)}",
            "explain": {"facts": facts, "unjudged_causes": causes},
        }
        cycle = {
            "tenant": "acme",
            "policy": {"name": "ours", "digest": self.digest},
            "verdict": verdict,
            "escalate": verdict not in ("clean", "draw"),
            "runs": [run],
        }
        self.folder.write("cycle.json", json.dumps(cycle))
        return self

    def decide(self, *flags, now=NOON):
        script(self.folder, "decide.py", "--now", now, *flags)
        return json.loads((self.folder.path / "decision.json").read_bytes())

    def held_by(self, *flags, **options):
        decision = self.decide(*flags, **options)
        assert decision["escalate"] == (decision["clause"] is None)
        return decision["clause"]

    def journal(self):
        return list(map(json.loads, (self.folder.path / JOURNAL).read_bytes().splitlines()))


@pytest.mark.parametrize(
    ("conditions", "regressed", "clause"),
    [
        (['case = "parcel"', 'case = "refund"', 'verdict = "drift"'], [REFUND], "1"),
        (['case = "parcel"', 'case = "refund"'], [REFUND, PARCEL], None),
        (['assertion_id = "id-of-equals"'], [REFUND, PARCEL], "0"),
        (['case = "refund"\nassertion = "tone"', 'verdict = "structural"'], [REFUND], None),
        (['case = "refund"', 'aggregate = "accuracy"'], [REFUND, ACCURACY], None),
        (['case = "refund"\naggregate = "accuracy"'], [REFUND, ACCURACY], "0"),
    ],
)
def test_the_first_clause_that_alone_covers_every_check_holds(
    folder, conditions, regressed, clause
):
    assert Operator(folder, *conditions).cycle(*regressed).held_by() == clause


def test_a_clause_cannot_raise_an_escalation(folder):
    decision = Operator(folder, 'verdict = "draw"').cycle(REFUND, verdict="draw").decide()
    assert (decision["escalate"], decision["clause"], decision["floor"]) == (False, None, None)


def test_no_clause_holds_against_a_floor(folder):
    operator = Operator(folder, 'case = "refund"')
    decisions = [
        operator.cycle(REFUND, facts=[CANARY]).decide(),
        operator.cycle(REFUND, causes=["unjudged"]).decide(),
        operator.cycle(verdict="system-error", causes=["nothing_judged"]).decide(),
    ]
    folder.edit("operator.toml", "known", "well known")
    decisions.append(operator.cycle(REFUND).decide())
    assert [d["floor"] for d in decisions] == ["canary", "unjudged", "unjudged", "policy-moved"]
    assert all(d["escalate"] and d["clause"] is None for d in decisions)


def test_quiet_hours_wrap_in_their_zone_and_exclude_their_end(folder):
    operator = Operator(folder, 'verdict = "drift"\nduring = "quiet_hours"').cycle(REFUND)
    times = ["20:59", "21:00", "05:59", "06:00"]
    assert [operator.held_by(now=f"2026-03-02T{t}Z") for t in times] == [None, "0", "0", None]


def test_a_clause_holds_for_max_cycles_in_a_row(folder):
    operator = Operator(folder, 'case = "refund"\nmax_cycles = 2')
    assert operator.cycle(REFUND).held_by() == "0"
    assert operator.held_by() == "0"  # the same cycle, which counts once
    assert [operator.cycle(REFUND).held_by() for _ in range(3)] == ["0", None, "0"]
    assert operator.cycle(REFUND).held_by("--streak-unknown") is None
    assert [entry["cycle_key"] for entry in operator.journal()] == ["k0", "k1", "k2", "k3", "k4"]


def test_a_decision_is_journalled_and_a_person_labels_it(folder):
    operator = Operator(folder, 'case = "refund"')
    both = {
        "verdict": "drift",
        "verdict_escalates": True,
        "escalate": False,
        "clause": "0",
        "floor": None,
        "reason": "known",
        "in_quiet_hours": False,
        "facts": [["refund", "equals"]],
    }
    assert operator.cycle(REFUND).decide() == both | {
        "decision_format": 1,
        "evaluated_at": NOON,
        "policy": {"name": "ours", "digest": operator.digest},
    }
    entry = both | {
        "journal_version": 1,
        "cycle_key": "k0",
        "decided_at": NOON,
        "policy": "ours",
        "policy_digest": operator.digest,
        "wanted": None,
        "answered_at": None,
    }
    assert (folder.path / JOURNAL).read_text("utf-8") == json.dumps(entry, sort_keys=True) + "\n"

    operator.cycle(PARCEL).decide()
    script(folder, "answer.py", JOURNAL, "yes", "--cycle", "k0")
    script(folder, "answer.py", JOURNAL, "unsure")
    first, second = operator.journal()
    assert first == entry | {"wanted": "yes", "answered_at": first["answered_at"]}
    assert first["answered_at"] and second["wanted"] == "unsure"
    refused = script(folder, "answer.py", JOURNAL, "no", "--cycle", "k9", exits=1)
    assert "has no such decision" in refused.stderr


def test_a_torn_last_line_is_skipped_and_any_other_bad_line_is_an_error(folder):
    operator = Operator(folder)
    operator.cycle(REFUND).decide()
    line = (folder.path / JOURNAL).read_bytes()
    folder.write(JOURNAL, line + line[:40])
    operator.cycle(REFUND).decide()
    assert [entry["cycle_key"] for entry in operator.journal()] == ["k0", "k1"]

    for damaged in (line + b"{\n" + line, line + b"{\n"):
        path = folder.write(JOURNAL, damaged)
        assert f"{path.name}, line 2: this is no" in script(folder, "decide.py", exits=1).stderr
        assert path.read_bytes() == damaged


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('case = "a"', 'cases = "a"', "unknown field `cases` - at `$.policy.hold[0]`"),
        ('case = "a"', "max_cycles = 1", "give a verdict, case, assertion"),
        ('case = "a"', 'case = "a"\nmax_cycles = 0', "`$.policy.hold[0].max_cycles`"),
        ('name = "1"', 'name = "0"', "two clauses have one name"),
        ("Europe/Rome", "Rome", "'Rome' is no time zone"),
        ("[policy]", "escalation = { dryrun = false }\n[policy]", "unknown field `dryrun`"),
    ],
)
def test_a_bad_configuration_is_refused_by_its_place(folder, old, new, said):
    Operator(folder, 'case = "a"', 'case = "b"').cycle(REFUND)
    folder.edit("operator.toml", old, new)
    error = script(folder, "decide.py", exits=1).stderr
    assert error.startswith("operator.toml: ") and said in error


def test_a_missing_cycle_is_named(folder):
    assert script(folder, "decide.py", exits=1).stderr.startswith("cycle.json: ")
