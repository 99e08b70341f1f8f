"""The JSON that Rust returns has the types that `digline._shapes` declares, and no other key."""

import json
import re
from pathlib import Path

import msgspec
import pytest

import digline
from digline import _native, _shapes
from digline.core import compare, diff, usage_summary
from digline.core.browse import CaseList, Selection, check_scores, movements
from digline.store.register import read_register
from support.documents import CHECK_ID, baseline, case, document, dumps, parsed, suspended, verdict
from support.registers import day, entry

BAND = {"check": "quality", "assertion_id": CHECK_ID, "low": 0.4, "high": 0.6}
GATES = [{"assertion_id": CHECK_ID, "alpha": 0.01, "min_drop": 0.01, "max_case_drop": 0.3}]


def side(make, score, model, *cases, considered, **more):
    """A document with something in every part of a comparison."""
    sampled = verdict(score, samples=[score - 0.05, score], judged=True, floor_standard_errors=2.0)
    counts = {"considered": considered, "suspended_excluded": 8 - considered}
    values = {"provider": "p", "model": "m", "resolved_model": model}
    return make(
        case("a", sampled),
        case("b", score),
        case("edited", verdict(0.9, check_id=model)),
        case("scale", score, calibration=BAND),
        case("broken", verdict(None, metadata={"unreconciled": True})),
        *cases,
        aggregate=[verdict(0.9, "recall", "r", metadata=counts)],
        artifacts={"prompt.txt": {"sha": model, "text": model}},
        pinned=["prompt.txt"],
        target_config={"values": values},
        gates=GATES,
        **more,
    )


BEFORE = side(baseline, 0.5, "m-1", case("gone", 1.0), considered=8)
NOW = side(document, 0.1, "m-2", suspended("off"), case("x", 1), case("y", 1), considered=7)
REPLAY = NOW | {"created_at": day(8), "rejudged_from": "earlier"}


def payloads(folder):
    run, before = parsed(NOW), parsed(BEFORE)
    comparison = compare(run, before)
    native, rows = comparison.native, range(len(comparison.deltas))
    yield json.loads(_native.verdict(run.document, native, None, False)), _shapes.GateVerdict
    reviewed = {"assertion_id": "00000000000000aa", "check": "quality", "good": True}
    against = parsed(document(case("r", 0.1, reviewed=reviewed), schema_version=23))
    yield json.loads(_native.verdict(against.document, None, None, False)), _shapes.GateVerdict
    yield comparison.summary, _shapes.Summary
    yield comparison.overview, _shapes.Overview
    timed = parsed(NOW | {"per_answer": {"latency_ms": {"median": 1, "p95": 2}}})
    yield usage_summary(timed), _shapes.UsageSummary
    steady, adaptive = verdict(1.0, samples=[1.0] * 5), {"for_baseline": True}
    sampled = baseline(*(case(key, steady, group="g") for key in "abcd"), adaptive=adaptive)
    fallen = [case(key, verdict(0.0, reasks=[0.0] * 20)) for key in "abcd"]
    yield compare(parsed(document(*fallen, adaptive={})), parsed(sampled)).summary, _shapes.Summary
    yield json.loads(native.details(rows)), list[_shapes.Detail]
    yield diff(before, run).means, list[_shapes.MeanDifference]
    yield comparison.shape(), list[_shapes.Shape]
    yield check_scores(run), list[_shapes.CheckScores]
    yield movements(comparison), dict[str, _shapes.Movement]
    yield CaseList(comparison).cards(Selection()), _shapes.Cards
    yield CaseList(run).cards(Selection()), _shapes.Cards
    paths = [folder.write(f"{n}.json", dumps(data)) for n, data in enumerate([BEFORE, REPLAY, NOW])]
    register = read_register(folder.write("register.jsonl", json.dumps(entry(day(1)))))
    history = register.history(_native.read_headers(paths), before, None, None)
    yield history.summary, _shapes.HistorySummary
    yield [decision for *_, decision in history.entries(dict)], list[_shapes.Decision]


def shapes_in(value, declared):
    """The names of the TypedDicts of which `value` holds an instance."""
    info = declared if isinstance(declared, msgspec.inspect.Type) else None
    match info or msgspec.inspect.type_info(declared), value:
        case msgspec.inspect.TypedDictType(cls=cls, fields=fields), dict():
            yield cls.__name__
            for field in (field for field in fields if field.required or field.name in value):
                yield from shapes_in(value[field.name], field.type)
        case msgspec.inspect.ListType(item_type=inner), list():
            yield from (name for item in value for name in shapes_in(item, inner))
        case msgspec.inspect.DictType(value_type=inner), dict():
            yield from (name for item in value.values() for name in shapes_in(item, inner))
        case msgspec.inspect.UnionType(types=types), _:
            yield from (name for inner in types for name in shapes_in(value, inner))


def test_real_payloads_have_their_declared_types(folder):
    seen = set()
    for payload, declared in payloads(folder):
        # Converting drops a key that is not declared.
        converted = msgspec.convert(payload, declared)
        assert json.loads(json.dumps(converted)) == payload, declared
        seen.update(shapes_in(payload, declared))
    declared = {name for name, value in vars(_shapes).items() if hasattr(value, "__total__")}
    assert declared - seen == {"LogFacts"}  # which Python completes


@pytest.mark.parametrize("package", ["digline", "digline_mcp", "pytest_digline"])
def test_only_the_core_and_the_store_reach_into_rust(package):
    root = Path(digline.__file__).parent.with_name(package)
    sources = [
        p for p in root.rglob("*.py") if p.relative_to(root).parts[0] not in ("core", "store")
    ]
    reach = re.compile(r"\.native\b|\.document\.")
    assert sources and not [path for path in sources if reach.search(path.read_text("utf-8"))]
