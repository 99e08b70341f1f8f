"""`run --for-baseline`, the re-asks against such a baseline, and `--fail-fast`, by their calls."""

import json
import threading
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from digline.core import Accuracy, Contains, Equals, Repeated, compare
from digline.core.exit_codes import gate_verdict
from digline.run import Case, Limits, Response, Suite, execute
from support.repository import RUNS, Repository, case

NOW = "2026-01-01T00:00:00+00:00"
# Four cases and two checks: 11 worse samples in a row confirm a case.
REASKS = 10
BROKEN = (4 + REASKS, 4 + REASKS)


@pytest.fixture
def new(tmp_path):
    return Repository.create(tmp_path / "project")


@pytest.fixture
def repo(new):
    return new.approved("--for-baseline")


@pytest.fixture
def large(tmp_path):
    return Repository.create(tmp_path / "project", cases=64).approved("--for-baseline")


def reasks(document):
    """The re-asks of each case's first check."""
    found = {case["case_id"]: case["verdicts"][0].get("reasks") for case in document["results"]}
    return {key: scores for key, scores in found.items() if scores}


def priced(repo):
    repo.edit("suite.py", 'input=case.vars["q"])', 'input=case.vars["q"], cost_usd=0.01)')
    repo.edit("suite.py", "suite = Suite(", "judge.priced = True\nsuite = Suite(")
    return repo


def test_a_run_for_a_baseline_takes_five_samples_under_the_same_hash(new):
    plain = new.document(new.run())
    new.calls()
    done = new.digline("run", "--for-baseline", env={"AT": "c1:2:wrong c1:3:wrong c2:2:wrong"})
    assert "4 cases × 5 samples = 20 calls" in done.stderr and new.calls() == (20, 20)
    run = new.document(done.stdout.strip())
    assert run["config_hash"] == plain["config_hash"]
    assert run["results"][1]["verdicts"][0]["samples"] == [1, 0, 0, 1, 1]
    [accuracy] = run["aggregate"]
    assert (accuracy["score"], accuracy["samples"]) == (0.85, [1, 0.5, 0.75, 1, 1])
    assert type(accuracy["metadata"]["considered"]) is int


def test_only_what_came_out_worse_is_asked_again(repo):
    plan = repo.digline("run").stderr
    assert repo.calls() == (4, 4)
    assert f"about 4 calls in all if nothing changed, {REASKS} more to confirm" in plan
    assert f"at most {4 + 4 * REASKS}" in plan

    flake = repo.digline("run", env={"AT": "c1:1:wrong"})
    assert repo.calls() == (5, 5) and "asking again 1 case that came out worse" in flake.stderr
    assert reasks(repo.document(flake.stdout.strip())) == {"c1": [1]}

    run = repo.document(repo.run(env={"DRIFT": "c1"}))
    assert repo.calls() == BROKEN and run["usage"]["target"]["calls"] == BROKEN[0]
    assert reasks(run) == {"c1": [0] * REASKS}
    repo.digline("compare", exits=1)


def test_only_the_check_that_fell_is_asked_again(new):
    new.edit("suite.py", 'prompt.endswith("yes")', "prompt")
    new.approved("--for-baseline").run(env={"DRIFT": "c1"})
    assert new.calls() == (4 + REASKS, 4)


@pytest.mark.parametrize("is_async", [False, True])
def test_reasks_in_parallel_cost_the_same(new, is_async):
    if is_async:
        new.edit("suite.py", "def target", "async def target")
    new.approved("--for-baseline").run(*([] if is_async else ["--jobs=4"]), env={"DRIFT": "c1"})
    assert new.calls() == BROKEN
    new.digline("compare", exits=1)


def test_the_cap_stops_the_reasks_and_a_resume_pays_for_none_twice(new):
    repo = priced(new).approved("--for-baseline")
    stopped = repo.digline("run", "--max-cost=0.075", env={"DRIFT": "c1"}, exits=2)
    assert "1 case still to be asked again" in stopped.stderr
    assert repo.calls() == (8, 7)  # The cap fell between an answer and its judge.
    run = repo.document(repo.run("--resume", env={"DRIFT": "c1"}))
    assert repo.calls() == (REASKS - 3, REASKS - 3)
    assert reasks(run) == {"c1": [0] * REASKS} and run["usage"]["target"]["calls"] == 15


def test_a_resume_plans_only_the_reasks_that_are_left(repo):
    repo.digline("run", env={"DRIFT": "c1", "AT": "c3:1:kill"}, exits=9)
    repo.calls()
    plan = repo.digline("run", "--resume", env={"DRIFT": "c1", "AT": "c1:8:kill"}, exits=9).stderr
    assert f"at most {1 + 2 * REASKS}" in plan  # c3, and the re-asks of c1 and c3
    repo.calls()
    plan = repo.digline("run", "--resume", env={"DRIFT": "c1"}).stderr
    assert "about 3 calls in all if nothing changed, 3 more to confirm" in plan
    assert plan.splitlines()[0].endswith("at most 3") and repo.calls() == (3, 3)


def test_a_resume_remembers_the_samples_and_keeps_the_answers(new):
    new.edit("suite.py", "run_assertions=", "record_responses=True, run_assertions=")
    new.digline("run", "--for-baseline", env={"AT": "c2:1:kill"}, exits=9)
    new.calls()
    new.digline("promote", "--run", new.run("--resume"))
    assert new.calls() == (10, 10)

    new.digline("run", env={"DRIFT": "c1", "AT": "c1:5:kill"}, exits=9)
    assert new.calls() == (8, 7)
    assert "for_baseline changed" in new.refused("run", "--resume", "--for-baseline")
    run = new.document(new.run("--resume", env={"DRIFT": "c1"}))
    assert new.calls() == (REASKS - 3, REASKS - 3)
    assert [len(case["responses"]) for case in run["results"]] == [1] * 4


@pytest.mark.parametrize("flag", ["--retry-errors", "--changed"])
def test_a_suspect_whose_reask_errored_is_asked_again(new, flag):
    new.edit("suite.py", '[Accuracy("equals", 0.1, 0.01)]', "[]")
    repo = new.approved("--for-baseline")
    assert "1 re-ask errored" in repo.digline("run", env={"DRIFT": "c1", "AT": "c1:4:raise"}).stderr
    assert repo.json("compare", "--json", exits=2)["unjudged_causes"] == ["unconfirmed"]
    repo.calls()
    run = repo.document(repo.run(flag, env={"DRIFT": "c1"}))
    assert repo.calls() == (REASKS - 2, REASKS - 2) and reasks(run)["c1"].count(0) == REASKS
    repo.digline("compare", exits=1)


def test_retrying_a_run_for_a_baseline_takes_five_samples(new):
    new.run("--for-baseline", env={"RAISE": "c1"})
    new.calls()
    assert new.document(new.run("--retry-errors"))["adaptive"]["for_baseline"]
    assert new.calls() == (5, 5)


def test_a_refused_run_for_a_baseline_is_to_be_replaced_by_another(new):
    again = "run --suite suite.py --for-baseline"
    key = new.run("--for-baseline", env={"RAISE": "c1"})
    assert again in new.digline("promote", "--run", key, exits=64).stderr
    key = new.run("--for-baseline")
    new.set_cases(map(case, range(5)))
    assert f"{again} --changed" in new.digline("promote", "--run", key, exits=64).stderr
    assert again in new.digline("promote", "--run", "latest", exits=64).stderr


@pytest.mark.parametrize("flags", [(), ("--case=c4",)])
def test_what_the_baseline_itself_carried_over_enters_no_test(repo, flags):
    repo.set_cases(map(case, range(5)))
    repo.promote("--run", repo.run("--for-baseline", "--changed"), *flags)
    repo.run("--changed")
    paired = repo.json("compare", "--json", "full")["paired"]
    assert {(check["cases"], check["carried_over"]) for check in paired} == {(0, 5)}


def test_a_replay_judges_all_five_answers(new):
    new.edit("suite.py", "run_assertions=", "record_responses=True, run_assertions=")
    source = new.document(new.run("--for-baseline", env={"AT": "c1:2:wrong"}))
    new.calls()
    replay = new.document(new.digline("rejudge", "--run", "latest").stdout.strip())
    assert new.calls() == (0, 20) and replay["aggregate"] == source["aggregate"]


def test_a_replay_says_that_a_baseline_carried_no_answers_over(new, tmp_path):
    new.edit("suite.py", "run_assertions=", "record_responses=True, run_assertions=")
    clone = new.approved("--for-baseline").clone(tmp_path / "clone")
    clone.set_cases(map(case, range(5)))
    clone.run("--changed")
    assert "run without --changed" in clone.refused("rejudge", "--run", "latest")


def test_changed_pays_only_for_the_cases_that_lack_samples(repo):
    repo.run("--changed")
    assert repo.calls() == (0, 0)
    repo.green()
    repo.set_cases(map(case, range(6)))
    repo.run()
    assert repo.calls() == (6, 6)
    key = repo.run("--for-baseline", "--changed")
    assert repo.calls() == (10, 10)
    repo.promote("--run", key)
    assert all(len(c["verdicts"][0]["samples"]) == 5 for c in repo.baseline()["results"])


def test_the_baselines_samples_never_stand_in_for_a_case_found_worse(repo):
    repo.run(env={"DRIFT": "c1"})
    repo.run("--for-baseline", "--changed", env={"DRIFT": "c1"})
    repo.digline("compare", exits=1)
    repo.promote("--run", "latest")
    assert repo.baseline()["results"][1]["verdicts"][0]["samples"] == [0] * 5


@pytest.mark.parametrize(("worse", "resampled"), [(1, 1), (32, 64)])
def test_only_a_shift_has_the_cases_that_held_sampled_again(tmp_path, worse, resampled):
    new = Repository.create(tmp_path / "project", cases=64)
    new.edit("suite.py", '[Accuracy("equals", 0.1, 0.01)]', "[]")
    new.approved("--for-baseline").run(env={"DRIFT": " ".join(f"c{n}" for n in range(worse))})
    new.calls()
    new.run("--for-baseline", "--changed")
    assert new.calls()[0] == 5 * resampled


@pytest.mark.parametrize("flags", [(), ("--redacted",), ("--case=c1",)])
def test_a_promotion_keeps_the_reasks_that_say_what_it_accepts(new, flags):
    new.edit("suite.py", '[Accuracy("equals", 0.1, 0.01)]', "[]")
    repo = new.approved("--for-baseline")
    accepts = "compare", "--run=baseline", "--against=HEAD"
    flake = " ".join(f"c1:{n}:wrong" for n in range(1, 6))
    repo.promote("--run", repo.run("--for-baseline", env={"AT": flake}), *flags)
    assert "recovered when asked again" in repo.digline(*accepts).stdout

    repo.git("checkout", "--", ".digline")
    repo.promote("--run", repo.run("--for-baseline", env={"DRIFT": "c1"}), *flags)
    assert f"c1 was worse {REASKS + 1} times in a row" in repo.digline(*accepts, exits=1).stdout
    repo.calls()
    repo.run(env={"DRIFT": "c1"})
    assert repo.calls() == (4, 4)

    # Against the branch's own baseline nothing fell, so nothing was asked again.
    repo.promote("--run", repo.run("--for-baseline", env={"DRIFT": "c1"}), *flags)
    headline = repo.digline(*accepts, exits=2).stdout.splitlines()[0]
    assert headline.startswith("Nothing is known to be worse") and "--changed" not in headline


def test_a_run_that_could_not_ask_again_says_so(new):
    new.edit("suite.py", "run_assertions=", "record_responses=True, run_assertions=")
    clause, earlier = "The reference is adaptive and this run is not", new.run()
    repo = new.approved("--for-baseline")
    assert clause not in repo.digline("compare").stdout
    assert clause in repo.digline("compare", "--run", earlier).stdout
    repo.run(env={"AT": "c1:1:wrong"})
    assert clause not in repo.call("digline", "compare", "--suite=suite.py", exits=1).stdout
    repo.digline("rejudge", "--run", "latest")
    assert clause in repo.json("compare", "--json", exits=1)["sentence"]


def test_a_trial_says_that_an_expectation_was_edited(repo):
    repo.set_cases([case(0, expected="no"), *map(case, range(1, 5))])
    edited, added = repo.digline("try", "--case=c[04]").stdout.split("\n\n")[:2]
    assert "(edited since the baseline)" in edited and "(not in the baseline)" in added


def test_a_trial_is_estimated_by_the_last_run(new):
    plan = priced(new).approved("--for-baseline").digline("try", "--case=c[12]").stderr
    assert "about 0.020000 USD, going by the last run" in plan


def test_a_trial_asks_again_too(repo):
    repo.digline("try", "--case=c1", env={"AT": "c1:1:wrong"})
    assert repo.calls() == (2, 2)
    repo.digline("try", "--case=c1", env={"DRIFT": "c1"}, exits=1)
    assert repo.calls() == (1 + REASKS, 1 + REASKS)


def test_a_promotion_keeps_the_baselines_samples_unless_told(repo):
    key, before = repo.run(env={"DRIFT": "c1"}), repo.baseline()
    assert "run --suite suite.py --for-baseline" in repo.promote("--run", key, exits=64).stderr
    refusal = repo.promote("--case=c1", exits=64).stderr
    assert "give --run the key" in refusal and "--for-baseline --case=c1" in refusal
    assert repo.baseline() == before

    repo.calls()
    flags = "--case=c1", "--for-baseline", "--json"
    trial = repo.json("try", *flags, env={"AT": "c1:2:wrong"})["key"]
    assert repo.calls() == (5, 5)
    repo.promote("--case=c1", "--run", trial)
    assert repo.baseline()["aggregate"][0]["score"] == 0.95

    repo.set_cases(map(case, range(3)))
    repo.promote("--case=c3")
    assert repo.baseline()["adaptive"]["for_baseline"]

    repo.promote("--run", repo.run(), "--accepting-fewer-samples")
    repo.calls()
    repo.run(env={"DRIFT": "c1"})
    assert repo.calls() == (3, 3)


def test_a_baseline_with_fewer_samples_gets_the_aggregates_of_an_ordinary_run(new):
    new.edit("suite.py", "run_assertions=", 'samples=3, min_agreement="2/3", run_assertions=')
    key = new.approved("--for-baseline").run(env={"AT": "c1:1:wrong"})
    assert new.document(key)["aggregate"][0]["score"] == round(11 / 12, 6)
    new.promote("--run", key, "--accepting-fewer-samples")
    new.calls()
    ordinary = new.document(new.run(env={"AT": "c1:1:wrong"}))
    assert new.baseline()["aggregate"] == ordinary["aggregate"]


def test_a_run_that_was_all_carried_over_keeps_the_baseline_adaptive(repo):
    repo.set_cases(map(case, range(3)))
    repo.promote("--run", repo.run("--changed"))
    assert repo.calls() == (0, 0) and repo.baseline()["adaptive"]["for_baseline"]


def test_a_run_that_meets_another_baseline_has_no_answer(new):
    new.edit("suite.py", '[Accuracy("equals", 0.1, 0.01)]', "[]")
    good = new.run("--for-baseline")
    new.digline("promote", "--run", new.run("--for-baseline", env={"DRIFT": "c1"}))
    new.run(env={"DRIFT": "c1"})
    new.green()
    new.promote("--run", good)
    assert new.json("compare", "--json", exits=2)["unjudged_causes"] == ["unconfirmed"]


def test_fail_fast_stops_once_red_and_never_for_green(large):
    large.run("--fail-fast")
    assert large.calls() == (64, 64)
    large.green()

    drift = {"DRIFT": " ".join(f"c{n}" for n in range(64))}
    done = large.digline("run", "--fail-fast", env=drift)
    key = done.stdout.strip()
    assert "stopped after 2 of 64 cases" in done.stderr and large.calls()[0] < 32
    head = large.json("compare", "--json", exits=1)
    assert (head["run_key"], head["stale"]) == (key, False)
    assert large.json("list", "--json")["latest_key"] == key
    assert key not in [file.stem for file in (large.path / RUNS).glob("*.json")]
    for flags in ([], ["--case=c*"]):
        refusal = large.promote("--run", key, "--accepting-fewer-samples", *flags, exits=64)
        assert "stopped early" in refusal.stderr

    large.run("--changed", env=drift)
    assert large.calls() == (62, 62)
    large.digline("delete", "--run", key)
    assert not list((large.path / RUNS / ".stopped").iterdir())


def test_a_run_that_stopped_early_costs_only_the_cases_that_no_run_reached(large):
    drift = {"DRIFT": " ".join(f"c{n}" for n in range(64))}
    large.run("--fail-fast", env=drift)
    large.run("--changed", env=drift)
    large.calls()
    large.run("--changed", env=drift)
    assert large.calls() == (0, 0)
    large.digline("compare", exits=1)


def test_the_headline_counts_only_the_falls_that_were_confirmed(large):
    large.run(env={"DRIFT": " ".join(f"c{n}" for n in range(6))})
    head = large.json("compare", "--json", exits=1)
    assert head["confirmed"] == 5
    assert head["counts"]["regressed"] == 15  # with two gates and an aggregate
    assert head["sentence"].startswith("7 checks got worse")  # 5 cases, a mean and the aggregate
    assert "That leaves out 7 falls" in head["sentence"]
    assert "<b>7</b>" in large.digline("report", exits=1).stdout
    explained = large.digline("explain", exits=1).stdout
    assert explained.index("Got worse (8)") < explained.index("Fell, and not asked again (7)")


def test_migrate_reaches_trials_and_runs_that_stopped_early(large):
    large.run("--fail-fast", env={"DRIFT": " ".join(f"c{n}" for n in range(64))})
    large.digline("try", "--case", "c0")
    said = large.digline("migrate", "--to", "24").stdout
    assert said.endswith("4 migrated, 0 already current, 0 refused\n")
    for folder in (".trials", ".stopped"):
        [path] = (large.path / RUNS / folder).glob("*.json")
        assert json.loads(path.read_bytes())["schema_version"] == 24
    assert large.json("compare", "--json", exits=1)["stopped_early"]


def test_a_resumed_run_still_fails_fast(large):
    drift = {"DRIFT": " ".join(f"c{n}" for n in range(64))}
    large.run("--fail-fast", env=drift)
    last = large.log.read_text("utf-8").split("target ")[-1].split()[0]
    whole, _ = large.calls()
    large.digline("run", "--fail-fast", env=drift | {"AT": f"{last}:5:kill"}, exits=9)
    assert "stopped after 2 of 64" in large.digline("run", "--resume", env=drift).stderr
    assert large.calls()[0] == whole + 1


def test_fail_fast_without_an_adaptive_baseline_says_that_it_asks_every_case(new):
    assert "leave it out" in new.refused("run", "--fail-fast", "--for-baseline")
    done = new.approved().digline("run", "--fail-fast", env={"DRIFT": "c0 c1 c2 c3"})
    assert "--fail-fast needs a baseline from `digline run --for-baseline`" in done.stderr
    assert new.calls() == (4, 4)


@contextmanager
def answering():
    asked, wrong = Counter(), set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            question = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["q"]
            asked[question] += 1
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"answer": "no" if question in wrong else "yes"}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked, wrong
        finally:
            server.shutdown()


def test_a_toml_suite_asks_again(new):
    new.write(
        "suite.toml",
        """
        [suite]
        tenant = "acme"
        environment = "test"
        name = "support"
        cases = "cases.jsonl"
        [target]
        type = "http"
        url = "URL"
        output_path = "answer"
        body = { q = "case.vars.q" }
        [[assertions]]
        type = "equals"
        """,
    )
    with answering() as (url, asked, wrong):
        new.edit("suite.toml", "URL", url)
        key = new.run("--for-baseline", suite="suite.toml")
        new.digline("promote", "--run", key, suite="suite.toml")
        wrong.add("c1")
        new.run(suite="suite.toml")
    assert asked == {"c0": 6, "c1": 5 + 9, "c2": 6, "c3": 6}
    new.digline("compare", suite="suite.toml", exits=1)


def test_pytest_asks_again_and_fails_fast(large):
    def session(*flags, **options):
        return large.call("pytest", "-q", "--digline-suite=suite.py", *flags, **options).stdout

    session("--digline-try", "-k", "c11", env={"AT": "c11:1:wrong"})
    assert large.calls() == (2, 2)
    session("--digline-try", "--digline-for-baseline", "-k", "c11")
    assert large.calls() == (5, 5)
    unconfirmed = {"DRIFT": "c11", "AT": "c11:2:raise"}
    assert "2 errors" in session("--digline-try", "-k", "c11", env=unconfirmed, exits=1)
    large.calls()
    drift = {"DRIFT": " ".join(f"c{n}" for n in range(64))}
    failures = session("--digline-run", "--digline-fail-fast", env=drift, exits=1)
    assert " failed" in failures and "[paired]" in failures and "<redacted>" not in failures
    assert large.calls()[0] < 32
    session("--digline-fail-fast", exits=4)


def in_memory(suite, answer, **options):
    asked = Counter()

    def target(case):
        asked[case.id] += 1
        return Response(answer(case.id, asked[case.id]))

    return execute(suite, target, created_at=NOW, **options), asked


@pytest.mark.parametrize("jobs", [1, 4])
def test_execute_makes_and_meets_an_adaptive_baseline(jobs):
    cases = [Case(f"c{n}", group=f"g{n % 2}") for n in range(20)]
    suite = Suite("acme", "test", "support", [Contains("yes")], cases)
    baseline, asked = in_memory(suite, lambda *_: "yes", for_baseline=True)
    assert set(asked.values()) == {5} and baseline.results[1].group == "g1"

    def answer(case_id, number):
        return "no" if case_id == "c3" or (case_id, number) == ("c7", 1) else "yes"

    run, asked = in_memory(suite, answer, baseline=baseline, limits=Limits(jobs))
    assert {key: n for key, n in asked.items() if n > 1} == {"c3": 14, "c7": 2}
    assert gate_verdict(run, compare(run, baseline)).exit_code == 1


def test_aggregates_do_not_depend_on_the_number_of_samples():
    check = Repeated(Equals(), 3, "2/3")
    cases = [Case(f"c{n}", expected="yes", label="positive") for n in range(3)]
    totals = [Accuracy("equals", 0.1, 0.01)]
    suite = Suite("acme", "test", "support", [check], cases, run_assertions=totals)
    suite = replace(suite, samples=6, min_agreement="6/6")
    baseline, asked = in_memory(suite, lambda _, n: "yes" if n % 3 else "no", for_baseline=True)
    assert set(asked.values()) == {6}
    suite = replace(suite, samples=3, min_agreement="2/3")
    run, _ = in_memory(suite, lambda _, n: "yes" if n % 3 else "no", baseline=baseline)
    assert baseline.aggregate[0].score.score == run.aggregate[0].score.score == 0.666667
