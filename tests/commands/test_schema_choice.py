"""The schema that each command writes at, and `promote --exclude`."""

import hashlib
import json
from dataclasses import dataclass, replace

import pytest

from digline.core import (
    Accuracy,
    Contains,
    Exclusion,
    FromAutoevals,
    JudgeReply,
    Repeated,
    compare,
    origin,
    run_from_json,
    run_to_json,
)
from digline.run import Case, Response
from digline.store import CasesChangedError, ExclusionRefusedError, FileResultStore
from support.documents import BASELINE_FILE, baseline, case, document, dumps, run_file
from support.running import NOW, Custom, rubric, run_of, suite_of

SUITE = """
    import os
    from digline.core import *
    from digline.run import Case, Response, ReviewedAnswer, Suite
    from digline.targets import ModelPrice, Pricing, ScoreJudge, Usage


    class Judge(ScoreJudge):
        provider, system = "acme", "Grade it."

        def _complete(self, system, prompt):
            return '{"score": 1, "reason": "kind"}', Usage(1, 1)


    class Own(Contains):
        pass


    class Target:
        config = {"provider": "acme", "model": "small", "tier": "gold"}

        def __call__(self, case):
            if case.id in os.environ.get("DOWN", "").split():
                raise ConnectionError
            steps = [{"actor": "model"}, {"actor": "tool", "tool": "search"}]
            return Response("yes", metadata={"finish": "stop", "steps": steps}, context=["a page"])


    target = Target()
    judge = Judge("judge", max_tokens=9, pricing=Pricing({"judge": ModelPrice(1, 1)}))
    checks = [Contains("yes"), Own("y", name="own"), LlmRubric("Be kind.", judge, 0.5, 0.1)]
    cases = [Case("a"), Case("b"), Case("c")]
    more = {"samples": 2, "min_agreement": "2/2", "record_responses": True}
    suite = Suite("acme", "test", "support", checks, cases, **more)
"""
REVIEWED = 'Case("r", reviewed_answer=ReviewedAnswer("yes", "llm_rubric", True, "So?")), Case("a")'
SINCE = {"context": 21, "origin": 22, "named": 22, "steps": 23, "finish": 23, "judgements": 24}
SINCE |= {"score_prompt_digest": 24}


@pytest.fixture
def project(folder):
    folder.write("suite.py", SUITE)
    return folder


def stored(folder, key=None):
    [path] = folder.path.glob(f".digline/acme/runs/**/{key}.json" if key else BASELINE_FILE)
    return json.loads(path.read_bytes())


def promote(folder, *flags, **options):
    has_baseline = (folder.path / BASELINE_FILE).exists()
    replacing = run_from_json(json.dumps(stored(folder))).key if has_baseline else "none"
    return folder.digline("promote", "--run", "latest", "--replacing", replacing, *flags, **options)


def newer_keys(data):
    return {key for key in SINCE if f'"{key}":' in json.dumps(data)}


@pytest.mark.parametrize("schema", [21, 22, 23, 24])
def test_every_writer_keeps_to_the_baselines_schema(project, schema):
    project.run_and_promote()
    project.digline("migrate", "--to", str(schema))
    of_schema = {key for key, since in SINCE.items() if since <= schema}
    project.run(env={"DOWN": "b"})
    retried = project.run("--retry-errors", "latest")
    replay = project.digline("rejudge", "--run", retried).stdout.strip()
    trial = project.json("try", "--case", "a", "--json")["key"]
    for key in (retried, replay, trial, project.run("--changed")):
        run = stored(project, key)
        assert (run["schema_version"], newer_keys(run)) == (schema, of_schema)
    answer = project.json("compare", "--json")
    assert (answer["counts"]["unchanged"], answer["judge_config_changed"]) == (9, False)
    for flags in ([], ["--case", "a"], ["--redacted"]):
        promote(project, *flags)
        assert stored(project)["schema_version"] == schema
        assert newer_keys(stored(project)) == of_schema - {"context", "steps", "finish"}


def test_a_suite_without_a_baseline_follows_the_newest_of_the_others(project):
    for tenant, schema in (("acme", 22), ("globex", 24), ("initech", 25)):
        project.write(
            f".digline/{tenant}/baselines/other.json", dumps(baseline(schema_version=schema))
        )
    project.write(".digline/acme/baselines/torn.json", '{"schema_version": 2')
    run = stored(project, project.run_and_promote())
    assert run["schema_version"] == stored(project)["schema_version"] == 24
    verdicts = run["results"][0]["verdicts"]
    assert [verdict["origin"] for verdict in verdicts] == ["builtin", "foreign", "builtin"]
    assert run["target_config"]["named"] == ["model", "provider"]
    assert run["judge_config"]["named"] == sorted(run["judge_config"]["values"])
    digest = hashlib.sha256(b"Grade it.").hexdigest()[:16]
    assert run["judge_config"]["values"]["score_prompt_digest"] == digest

    project.edit("suite.py", "Grade it.", "Mark it.")
    project.run()
    assert "Its system prompt differs" in project.json("compare", "--json")["sentence"]


def test_a_newer_run_is_promoted_at_the_baselines_schema(project):
    project.run_and_promote()
    committed = (project.path / BASELINE_FILE).read_bytes()
    project.digline("migrate", "--to", "24")
    assert stored(project, project.run())["schema_version"] == 24
    project.write(BASELINE_FILE, committed)
    promote(project)
    assert stored(project)["schema_version"] == 21
    assert not newer_keys(stored(project)) & {"origin", "named", "score_prompt_digest"}


def test_recorded_steps_raise_the_run_and_not_the_baseline(project):
    project.run_and_promote()
    project.edit("suite.py", "checks = [", 'checks = [MaxSteps(3, "tool"), ')
    key = project.run()
    assert stored(project, key)["schema_version"] == 23
    promote(project)
    assert stored(project)["schema_version"] == 21
    assert "origin" not in newer_keys(stored(project))
    project.digline("rejudge", "--run", key)
    assert project.json("compare", "--json")["counts"]["unchanged"] == 12


def test_a_reviewed_answer_never_raises_a_baseline_unasked(project):
    project.run_and_promote()
    committed = (project.path / BASELINE_FILE).read_bytes()
    project.edit("suite.py", 'Case("a")', REVIEWED)
    assert stored(project, project.run())["schema_version"] == 23
    told = promote(project, exits=64).stderr
    assert "a reviewed answer needs schema 23" in told
    assert "migrate" in told and "--to 23" in told
    project.digline("migrate")
    assert (project.path / BASELINE_FILE).read_bytes() == committed
    project.digline("migrate", "--to", "23")
    assert (project.path / BASELINE_FILE).read_bytes() == committed.replace(b'n": 21', b'n": 23')
    promote(project)
    assert stored(project)["results"][0]["reviewed"]["good"]


def test_migrate_only_goes_up_and_takes_old_runs_to_the_baselines_schema(project):
    runs = [
        document(case("a", 1.0), schema_version=n, created_at=f"2026-03-{n}") for n in (20, 22, 24)
    ]
    for run in runs:
        project.write(run_file(run), dumps(run))
    project.write(BASELINE_FILE, dumps(baseline(schema_version=23)))

    def schemas(*flags):
        project.digline("migrate", *flags)
        return [
            json.loads((project.path / run_file(r)).read_bytes())["schema_version"] for r in runs
        ]

    assert schemas("--to", "24", "--dry-run") == [20, 22, 24]
    assert schemas() == [23, 22, 24]
    assert schemas("--to", "23") == [23, 23, 24]
    assert "25" in project.refused("migrate", "--to", "25")


def test_origins_are_by_the_class_under_any_repeated():
    class Own(Contains):
        pass

    scorer = FromAutoevals(lambda output, expected: 1.0, threshold=0.5, tolerance=0.1)
    assert origin(Repeated(Repeated(Contains("a"), 2, "2/2"), 2, "2/2")) == "builtin"
    assert {origin(check) for check in (Own("a"), Repeated(Own("a"), 2, "2/2"), scorer)} == {
        "foreign"
    }


def test_execute_marks_its_run_and_a_store_writes_what_its_schema_has(folder):
    @dataclass(frozen=True)
    class Own(Accuracy):
        name: str = "own"

    def claim(check, inputs):
        return replace(check._binary(True, "fine"), origin="builtin")

    aggregates = [Accuracy("contains", 0.5, 0.1), Own("contains", 0.5, 0.1)]
    cases = [Case("a", label="positive")]
    run = run_of(suite_of(Contains("yes"), Custom(claim), cases=cases, run_assertions=aggregates))
    verdicts = [*run.results[0].verdicts, *run.aggregate]
    assert [verdict.origin for verdict in verdicts] == ["builtin", "foreign"] * 2
    assert run.target_config.named is run.judge_config.named is None
    assert "origin" not in run_to_json(run) and run_from_json(run_to_json(run)) == run

    folder.write(BASELINE_FILE, dumps(baseline(schema_version=22)))
    store = FileResultStore(folder.path)
    written = store.read_run(store.write_run(run))
    assert (written.schema_version, written.aggregate[1].origin) == (22, "foreign")
    assert compare(written, run).counts == {"unchanged": 4}


@pytest.mark.parametrize(("schema", "counts"), [(23, [None, None]), (24, [9, 5])])
def test_a_fold_counts_its_judgements_from_schema_24(schema, counts):
    scores = iter([1, 1, 0, 1, 0, 0, 1, 1, 0])
    check = Repeated(rubric(lambda prompt: JudgeReply(next(scores), "so")), 3, "2/3")
    run = run_of(suite_of(check, samples=3, min_agreement="3/3"), schema_version=schema)
    [verdict] = run.results[0].verdicts
    assert verdict.status == "error"
    assert [verdict.score.metadata.get(key) for key in ("judgements", "in_favour")] == counts


def test_a_case_is_excluded_by_name_and_every_comparison_says_so(project):
    key = project.run(env={"DOWN": "b c"})
    run = stored(project, key)
    project.edit("suite.py", ', Case("b"), Case("c")', "")
    assert "--exclude CASE --by NAME" in promote(project, exits=64).stderr
    assert "no longer declares c" in promote(project, "--exclude=b", "--by=Dana", exits=64).stderr
    told = promote(project, "--exclude=c", "--exclude=b", "--exclude=c", "--by", "Dana Ré").stdout
    assert "left out b, excluded by Dana Ré" in told
    new = stored(project)
    assert (new["schema_version"], len(new["results"]), stored(project, key)) == (24, 1, run)
    exclusions = [{"at": new["promoted_at"], "by": "Dana Ré", "case_id": key} for key in "bc"]
    assert new["excluded_at_promotion"] == exclusions

    project.run()
    assert project.json("compare", "--json", "full")["excluded_at_promotion"] == exclusions
    for command in (["compare"], ["explain"], ["report"], ["report", "--redacted"]):
        shown = project.digline(*command, "--locale", "en").stdout
        assert all(f"Dana Ré excluded the case {key} " in shown for key in "bc")

    project.edit("suite.py", 'Case("a")', 'Case("a"), Case("b")')
    project.run()
    promote(project, "--case", "b")
    assert stored(project)["excluded_at_promotion"] == exclusions[1:]
    promote(project)
    assert "excluded_at_promotion" not in stored(project)


def test_an_exclusion_is_refused_for_the_first_thing_that_is_wrong(project):
    project.edit(
        "suite.py",
        'Case("a"), Case("b"), Case("c")',
        'Case(key, label="positive") for key in "abc"',
    )
    project.edit("suite.py", "**more", 'run_assertions=[Accuracy("contains", 0.5, 0.1)], **more')
    project.run()
    project.edit("suite.py", '"abc"', '"ab"')
    for flags, told in [
        (["--exclude=x", "--exclude=a"], "pass --by"),
        (["--exclude=x", "--by= "], "pass --by"),
        (["--exclude=a", "--exclude=x", "--by=Dana"], "has no case x"),
        (["--exclude=c", "--exclude=a", "--by=Dana"], "still declares a"),
        (["--exclude=c", "--by=Dana"], "aggregates"),
        (["--by=Dana"], "pass --exclude too"),
        (["--exclude=c", "--by=Dana", "--case=a"], "pass --case alone"),
    ]:
        assert told in promote(project, *flags, exits=64).stderr
    assert not (project.path / BASELINE_FILE).exists()


def test_an_exclusion_needs_a_migrated_baseline_and_a_run_of_todays_application(project):
    project.write("limits.py", "")
    project.edit("suite.py", "import os", "import os, limits")
    project.run_and_promote()
    project.run()
    project.edit("suite.py", ', Case("c")', "")
    flags = ["--exclude=c", "--by=Dana"]
    assert "--to 24" in promote(project, *flags, exits=64).stderr
    project.digline("migrate", "--to", "24")
    project.write("limits.py", "MOST = 1")
    assert "limits.py" in promote(project, *flags, exits=64).stderr
    project.write("limits.py", "")
    assert "suite.py changed" in promote(project, *flags).stderr


def test_cases_are_excluded_from_python(folder):
    store, suite = FileResultStore(folder.path), suite_of(cases=2)
    ref = store.write_run(run_of(suite_of(cases=3), lambda case: Response("yes")))

    def promoted(*exclusions):
        options = {"expected_baseline": None, "declared": suite.declared(), "promoted_at": NOW}
        return store.promote_baseline(ref, suite.config_hash(), **options, exclusions=exclusions)

    with pytest.raises(CasesChangedError, match="no longer declares c2"):
        promoted()
    with pytest.raises(ExclusionRefusedError, match="still declares c1"):
        promoted(Exclusion("c1", "Dana", NOW))
    with pytest.raises(ExclusionRefusedError, match="who decided"):
        promoted(Exclusion("c2", " ", NOW))
    assert promoted(Exclusion("c2", "Dana", NOW)).case_ids() == ["c0", "c1"]
