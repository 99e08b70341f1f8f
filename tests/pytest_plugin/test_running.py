"""`--digline-run`."""

import json
import os

import pytest

from support.sessions import Evals

BOTH = "--digline-suite=eval/suite.py", "--digline-suite=other/suite.py"


def test_it_runs_stores_and_gates_that_run(session, evals):
    evals.approve().answer(alpha=0.2)
    ended = session("--digline-run")
    assert (ended.code, ended.names("FAILED")) == (1, ["alpha::llm_rubric"])
    assert [evals.events("load"), evals.events("call"), len(evals.runs())] == [1, 2, 2]
    assert (
        "digline: running then comparing 1 suite(s) against the committed baseline" in ended.lines
    )
    assert "digline: target: 2 calls" in ended.err
    assert f"digline: stored the run {evals.runs()[-1].stem}" in ended.err


def test_a_run_from_the_future_does_not_stand_in_for_it(session, green):
    newest = green.runs()[-1]
    year = newest.name[:4]
    future = newest.read_text("utf-8").replace(f'"created_at": "{year}', '"created_at": "2999')
    newest.with_name(newest.name.replace(year, "2999", 1)).write_text(future, "utf-8")
    green.answer(alpha=0.2)
    assert "dated in the future" in session().out
    assert session("--digline-run").names("FAILED") == ["alpha::llm_rubric"]


def test_the_plan_comes_before_the_first_call_and_prints_stay_off_stdout(session, green):
    green.append("def target(case, ask=target):\n    print('asking')\n    return ask(case)")
    ended = session("--digline-run", "-k", "beta")
    before = ended.err.partition("asking")[0]
    assert "2 calls to the target" in before
    assert "selecting rows does not reduce the calls" in before
    assert (green.events("call"), "asking" in ended.out) == (2, False)


@pytest.mark.parametrize(
    "flag", ["--collect-only", "--fixtures", "--fixtures-per-test", "--setup-plan", "--setup-only"]
)
def test_it_is_refused_where_no_test_would_run(session, green, flag):
    ended = session("--digline-run", flag)
    assert (ended.code, green.events("load")) == (4, 0)
    assert f"{flag} runs no test" in ended.err


def test_it_pays_nothing_for_a_session_that_cannot_start(session, green, pytester):
    assert session("--digline-run", "test_typo.py").code == 4
    assert session("--digline-run", "eval/suite.py::typo").code == 4
    pytester.makepyfile(test_a="import nowhere")
    assert session("--digline-run").code == 2
    assert green.events("call") == 0


def test_it_pays_nothing_without_a_baseline(session, evals):
    ended = session("--digline-run")
    assert (ended.code, evals.events("call")) == (4, 0)
    assert "NoBaselineError" in ended.err


def test_it_pays_nothing_with_an_unreadable_baseline(session, green):
    newer = json.loads(green.baseline.read_text("utf-8")) | {"schema_version": 99}
    green.baseline.write_text(json.dumps(newer), "utf-8")
    ended = session("--digline-run")
    assert (ended.code, green.events("call")) == (4, 0)
    assert "99" in ended.err


@pytest.mark.parametrize(("ending", "code"), [("raise KeyboardInterrupt", 2), ("sys.exit(0)", 4)])
def test_a_stopped_run_can_be_resumed(session, green, folder, pytester, ending, code):
    green.append(
        "def target(case, ask=target):\n"
        f"    if case.id == 'beta' and (HERE / 'stop').exists(): {ending}\n"
        "    return ask(case)"
    )
    green.write("stop", "")
    ended = session("--digline-run", apart=True)
    assert ended.code == code
    assert "--resume" in ended.err
    green.path.with_name("stop").unlink()
    folder.path = pytester.path
    folder.run("--resume", suite="eval/suite.py")
    assert (green.events("call"), len(green.runs())) == (2, 3)


def test_each_suite_runs_once(session, green, pytester):
    other = Evals(pytester, "other/suite.py", "other").declare('["gamma"]').approve()
    other.answer(gamma=0.1)
    assert session("--digline-run", *BOTH).names("FAILED") == ["gamma::llm_rubric"]
    assert (green.events("call"), other.events("call")) == (2, 1)


@pytest.mark.parametrize("flag", ["--digline-run", "--digline-try"])
@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("raise KeyError", "KeyError"),
        ("del target", "has no `target`"),
        ("suite = replace(suite, artifacts=['gone.txt'])", "gone.txt"),
        ("suite = replace(suite, sources=['gone/**'])", "matches no file"),
        ("target.preflight = lambda cases: 1 / 0", "the run cannot start"),
        ("(HERE.parent / '.digline/acme/baselines/other.json').write_text('{')", "other.json"),
    ],
)
def test_the_first_suite_is_not_paid_for_if_the_second_is_refused(
    session, green, pytester, flag, code, printed
):
    other = Evals(pytester, "other/suite.py", "other").declare().approve()
    other.append(f"from dataclasses import replace\n{code}")
    ended = session(flag, *BOTH)
    assert (ended.code, green.events("call"), other.events("call")) == (4, 0, 0)
    assert printed in ended.err


def test_nor_if_the_second_has_no_baseline(session, green, pytester):
    Evals(pytester, "other/suite.py", "other").declare()
    assert (session("--digline-run", *BOTH).code, green.events("call")) == (4, 0)


def test_checking_the_second_suite_sets_no_variable_for_the_first(
    session, green, pytester, monkeypatch
):
    monkeypatch.setattr("os.environ", dict(os.environ))
    Evals(pytester, "other/suite.py", "other").declare().approve().append(
        "import os\nos.environ['OTHERS_MODEL'] = 'large'"
    )
    green.append("import os\nassert 'OTHERS_MODEL' not in os.environ")
    assert session("--digline-run", *BOTH).counts() == {"passed": 8}


def test_it_warns_of_runs_that_git_would_commit(session, green, pytester):
    pytester.run("git", "init", "-q")
    (pytester.path / ".digline/.gitignore").write_bytes(b"")
    assert "git does not ignore .digline/acme/runs/" in session("--digline-run").err
