"""Text that must stay on the machine is marked SECRET, and looked for in all that an agent gets."""

import json
import socket

import pytest

from support.documents import case, document, dumps, run_file, verdict

SUITE = """
    import os
    from dataclasses import dataclass

    from digline.core import (
        Accuracy, AssertionBase, Contains, Disclosure, Equals, JudgeReply, LlmRubric, Score, Verdict
    )
    from digline.run import Case, Response, Suite

    STAGE = os.environ.get("STAGE", "last")


    class Target:
        config = {
            "provider": "local",
            "model": "m-1",
            "base_url": f"SECRET-host-{STAGE}",
            "fingerprint": f"SECRET-fingerprint-{STAGE}",
            "resolved_model": f"SECRET-model-{STAGE}",
        }

        def __call__(self, case):
            if case.id == "raises" and STAGE != "first":
                raise ConnectionError("SECRET-exception")
            word = "yes" if STAGE == "first" or case.id == "steady" else "no"
            return Response(f"{word} SECRET-answer", input="SECRET-input")


    def judge(prompt):
        if "grumpy" in prompt and STAGE != "first":
            raise ValueError("SECRET-judge")
        return JudgeReply(0.9 if "yes" in prompt else 0.1, "SECRET-reason")


    @dataclass(frozen=True)
    class Tagged(AssertionBase):
        KIND = "deterministic"

        name: str = "tagged"
        threshold: float = 0.5
        tolerance: float = 0.0

        def __call__(self, inputs):
            metadata = {"topic": "billing", "quote": "SECRET-metadata", "SECRET-key": 7}
            return Verdict(
                Score(self.name, 1.0, metadata),
                threshold=0.5,
                tolerance=0.0,
                status="pass",
                reason="SECRET-reason",
                assertion_id=self.identity,
            )


    def suite_with(disclosure):
        private = dict(vars={"q": "SECRET-variable"}, expected="SECRET-expected", label="positive")
        cases = [Case(name, **private) for name in ("steady", "falls", "raises")]
        cases.append(Case("judged", context=["grumpy SECRET-context"], **private))
        cases.append(Case("off", suspended="SECRET-suspension", **private))
        checks = [Contains("yes"), Equals(), LlmRubric("Be kind.", judge, 0.5, 0.1), Tagged()]
        return Suite(
            "private", "test", "support", checks, cases, disclosure,
            run_assertions=[Accuracy("contains", 0.5, 0.1)],
            artifacts=["prompt.txt"],
            record_responses=True,
        )


    target = Target()
    suite = suite_with(Disclosure())
    disclosing = suite_with(Disclosure(frozenset({"topic"}), frozenset({"ticket"}), artifacts=True))
"""
PRIVATE = "private/suite.py"


@pytest.fixture(scope="module")
def keys(root):
    root.write(PRIVATE, SUITE)
    root.write("private/prompt.txt", "SECRET-prompt, at first")
    first = root.run_and_promote(suite=PRIVATE, env={"STAGE": "first"})
    root.write("private/prompt.txt", "SECRET-prompt")
    meta = ["--meta", "ticket=T-1", "--meta", "customer=SECRET-customer"]
    return first, root.run(*meta, suite=PRIVATE, env={"STAGE": "second"})


def test_no_result_holds_private_text(agent, root, keys):
    stored = (root.path / f".digline/private/runs/support/{keys[1]}.json").read_text("utf-8")
    for kind in (
        *("answer", "input", "reason", "exception", "judge", "suspension"),
        *("metadata", "customer", "prompt", "host", "fingerprint", "model"),
    ):
        assert f"SECRET-{kind}" in stored
    digest = json.loads(stored)["artifacts"]["private/prompt.txt"]["sha"]

    results = {
        "run": agent.ask("run", PRIVATE, acknowledge_calls=4),
        "diff": agent.ask("diff", PRIVATE, run1=keys[0], run2=keys[1]),
        **{
            tool: agent.ask(tool, PRIVATE, run=keys[1])
            for tool in ("get_run", "compare", "explain")
        },
        **{tool: agent.ask(tool, PRIVATE) for tool in ("list_runs", "get_baseline", "log")},
    }
    for tool, result in results.items():
        assert "SECRET" not in json.dumps(result), tool
        assert digest[:12] not in json.dumps(result), tool
    assert results["compare"]["exit_code"] == 1
    view = results["get_run"]
    assert view["results"][2]["error_kind"] == "raised"
    assert view["artifacts"] == {"private/prompt.txt": {"withheld": True}}
    assert view["target_config"]["values"] == {"provider": "local", "model": "m-1"}
    assert view["target_config"]["withheld"] == ["base_url", "fingerprint", "resolved_model"]


def test_what_the_suite_discloses_crosses_and_no_more(agent, keys):
    view = agent.ask("get_run", f"{PRIVATE}:disclosing", run=keys[1])
    assert view["metadata"] == {"ticket": "T-1"}
    assert view["results"][0]["verdicts"][-1]["metadata"] == {"topic": "billing"}
    assert view["artifacts"]["private/prompt.txt"].pop("text") == "SECRET-prompt"
    assert "SECRET" not in json.dumps(view)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("raise ValueError('SECRET')", "ValueError at raising.py:2"),
        ("raise OSError(2, 'SECRET', 'SECRET')", "FileNotFoundError at raising.py:2"),
        ("sys.exit('SECRET')", "sys.exit() was called at raising.py:2"),
        ("raise KeyboardInterrupt('SECRET')", "KeyboardInterrupt at raising.py:2"),
        ("raise digline.errors.UsageError('SECRET')", "UsageError at raising.py:2"),
        ("digline.run.Case('a', label='SECRET')", "RefusedError at raising.py:2"),
        ("'SECRET' 1", "SyntaxError at raising.py:2"),
    ],
)
def test_an_exception_crosses_as_its_type_and_place(agent, root, line, said):
    root.write("raising.py", f"import sys, digline.errors, digline.run\n{line}\n")
    error = agent.refused("compare", "raising.py")
    assert said in error
    assert "SECRET" not in error and str(root.path) not in error


def test_a_targets_own_failure_before_the_run_is_only_logged(agent, root):
    root.write(
        "preflight.py",
        """
        from digline.core import Contains
        from digline.run import Case, Suite

        def target(case): ...
        def preflight(cases): raise ValueError("SECRET-preflight")

        target.preflight = preflight
        suite = Suite("preflight", "test", "support", [Contains("x")], [Case("a")])
        """,
    )
    error = agent.refused("run", "preflight.py", acknowledge_calls=1)
    assert "ValueError at preflight.py:6" in error and "SECRET" not in error
    assert b"SECRET-preflight" in agent.log.read_bytes()


def test_an_endpoints_address_is_withheld(agent, root):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/SECRET"
        root.write("endpoint.csv", "id,expected\na,SECRET\n")
        root.write(
            "endpoint.toml",
            f"""
            suite = {{ tenant = "http", environment = "test", name = "n", cases = "endpoint.csv" }}
            target = {{ type = "http", url = "{url}", output_path = "r", body = {{ q = 1 }} }}
            assertions = [{{ type = "equals" }}]
            """,
        )
        error = agent.refused("run", "endpoint.toml", acknowledge_calls=1)
    assert "HttpTarget(<address>) cannot run: nothing answers at <address> (Connect" in error
    assert "127.0.0.1" not in error and "SECRET" not in error


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("typed.jsonl", '{"id": "a", "vars": "SECRET"}'),
        ("torn.jsonl", '{"id": "a", "vars": {"q": "SECRET'),
        ("shifted.csv", "id,question,canary\na,Hello,SECRET\n"),
        ("long.csv", "id,question\na,Hello,SECRET\n"),
        ("headless.csv", "a,SECRET\nb,SECRET\n"),
    ],
)
def test_a_bad_case_file_is_named_but_not_quoted(agent, root, name, text):
    root.write(name, text)
    root.write("reading.py", f"from digline.run import read_cases\nread_cases({name!r})\n")
    error = agent.refused("list_runs", "reading.py")
    assert name in error and "SECRET" not in error


def test_a_damaged_store_is_named_but_not_quoted(agent, root):
    damaged = document(case("a", verdict(0.5) | {"score": "SECRET"}), tenant="damaged")
    file = run_file(damaged).replace("acme", "damaged")
    root.write(file, dumps(damaged))
    root.write(".digline/damaged/register/support.jsonl", '{"register_version": "SECRET"}\n{}\n')
    root.write(
        "damaged.py",
        """
        from digline.core import Contains
        from digline.run import Case, Suite

        suite = Suite("damaged", "staging", "support", [Contains("x")], [Case("a")])
        """,
    )
    error = agent.refused("compare", "damaged.py")
    assert f"{file} is not a valid document" in error
    log = agent.ask("log", "damaged.py")
    root.write(".digline/damaged/baselines/support.json", dumps(damaged | {"results": "SECRET"}))
    listed = agent.ask("list_runs", "damaged.py")
    assert listed["baseline_unreadable"] and log["register_unreadable"]
    assert "SECRET" not in json.dumps([error, listed, log])
